//! SASS and PTX as data: routines, instructions, operands, blocks and loops, and their exact diff.
//! Nothing here reads a file or runs a tool, and no other module parses a function body.

mod banks;
mod data_flow;
pub(crate) mod diff;
pub(crate) mod findings;
mod flow;
mod opcodes;
mod profile;
pub(crate) mod ptx;
mod ptx_classes;
mod registers;
mod routine;
pub(crate) mod sass;
mod search;

pub(crate) use banks::read_from_banks;
pub(crate) use data_flow::DataFlow;
pub(crate) use opcodes::{OpcodeClass, describe_opcode};
pub(crate) use profile::{InstructionMix, LineCost, LoopProfile, RoutineProfile};
pub(crate) use routine::{
    BasicBlock, CodeLabel, CodeLanguage, CodeLoop, CodeSourceLine, Instruction, OperandTerm,
    Register, RegisterAccess, RegisterClass, Routine, TermMeaning,
};
pub(crate) use search::OpcodeSearch;
