//! SASS and PTX as data: routines, instructions, operands, blocks and loops, and their exact diff.
//! Nothing here reads a file or runs a tool, and no other module parses a function body.

mod banks;
mod data_flow;
pub(crate) mod diff;
mod dynamic_shared;
pub(crate) mod findings;
mod flow;
pub(crate) mod lanes;
mod loop_work;
mod opcodes;
mod profile;
pub(crate) mod ptx;
mod ptx_classes;
mod registers;
mod routine;
pub(crate) mod sass;
mod search;
mod spin_wait;
mod waits;

pub(crate) use banks::read_from_banks;
pub(crate) use data_flow::DataFlow;
pub(crate) use dynamic_shared::{DynamicSharedUse, StaticSharedLayout, dynamic_shared_use};
pub(crate) use loop_work::{LoopWeight, LoopWork, is_issue_loop, main_loop};
pub(crate) use opcodes::{OpcodeClass, describe_opcode};
pub(crate) use profile::{InstructionMix, LineCost, LoopProfile, RoutineProfile};
pub(crate) use routine::{
    BasicBlock, CodeLabel, CodeLanguage, CodeLoop, CodeSourceLine, Instruction, InstructionOwner,
    OperandTerm, Register, RegisterAccess, RegisterClass, Routine, ScoreboardUse, TermMeaning,
};
pub(crate) use search::OpcodeSearch;
pub(crate) use spin_wait::is_spin_wait;
pub(crate) use waits::WaitFinder;
