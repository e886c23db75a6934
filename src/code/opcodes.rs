//! The class and a short description of each SASS opcode. The table covers the lists in NVIDIA's
//! CUDA Binary Utilities from Maxwell on, and the opcodes that compilers emit beyond them.

use std::sync::LazyLock;

use foldhash::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum OpcodeClass {
    Float,
    Double,
    Half,
    Special,
    Tensor,
    Integer,
    Conversion,
    Move,
    Global,
    Shared,
    Local,
    Generic,
    Constant,
    Texture,
    Warp,
    Sync,
    Control,
    Other,
    /// The opcode is not in the table, so it is probably newer than this program.
    Unknown,
}

impl OpcodeClass {
    pub fn of(mnemonic: &str) -> Self {
        look_up(mnemonic).map_or(Self::Unknown, |(class, ..)| class)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let known = OPCODES.iter().map(|(class, _)| *class);
        known.chain([Self::Unknown])
    }

    pub fn slug(self) -> &'static str {
        match self {
            Self::Float => "float",
            Self::Double => "double",
            Self::Half => "half",
            Self::Special => "special",
            Self::Tensor => "tensor",
            Self::Integer => "integer",
            Self::Conversion => "conversion",
            Self::Move => "move",
            Self::Global => "global",
            Self::Shared => "shared",
            Self::Local => "local",
            Self::Generic => "generic",
            Self::Constant => "constant",
            Self::Texture => "texture",
            Self::Warp => "warp",
            Self::Sync => "sync",
            Self::Control => "control",
            Self::Other => "other",
            Self::Unknown => "unknown",
        }
    }
}

/// Returns true if an opcode of another class works on doubles when a modifier says so.
pub(super) fn has_double_form(mnemonic: &str) -> bool {
    OpcodeClass::of(mnemonic) == OpcodeClass::Conversion
        || matches!(mnemonic, "DMMA" | "MUFU" | "FRND" | "UFRND" | "LDGMC")
        || mnemonic.contains("ATOM")
        || mnemonic.contains("RED")
}

pub(crate) fn describe_opcode(mnemonic: &str) -> Option<String> {
    let (_, description, is_uniform) = look_up(mnemonic)?;
    Some(match is_uniform {
        true => format!("{description}, once per warp"),
        false => description.to_owned(),
    })
}

/// Returns an opcode's class and description, and whether it is the uniform (`U`) variant.
fn look_up(mnemonic: &str) -> Option<(OpcodeClass, &'static str, bool)> {
    static BY_NAME: LazyLock<HashMap<&str, (OpcodeClass, &str)>> = LazyLock::new(|| {
        let mut by_name = HashMap::default();
        for (class, rows) in OPCODES {
            by_name.extend(rows.iter().map(|&(name, about)| (name, (class, about))));
        }
        by_name
    });
    let plain = mnemonic
        .strip_suffix("32I")
        .unwrap_or(mnemonic)
        .trim_end_matches(['_']);
    let exact = BY_NAME.get(plain);
    let &(class, description) = exact.or_else(|| BY_NAME.get(plain.strip_prefix('U')?))?;
    Some((class, description, exact.is_none()))
}

#[rustfmt::skip]
static OPCODES: [(OpcodeClass, &[(&str, &str)]); 18] = [
    (OpcodeClass::Float, &[
        ("FADD", "adds floats"),
        ("FMUL", "multiplies floats"),
        ("FFMA", "multiplies floats and adds a third"),
        ("FMNMX", "takes the smaller or the larger float"),
        ("FMNMX3", "takes the smallest or the largest of three floats"),
        ("FSEL", "picks one of two floats by a predicate"),
        ("FSET", "compares floats into a register"),
        ("FSETP", "compares floats into a predicate"),
        ("FCHK", "checks whether a division needs its slow path"),
        ("FRND", "rounds to a whole number"),
        ("FADD2", "adds two pairs of floats"),
        ("FMUL2", "multiplies two pairs of floats"),
        ("FFMA2", "multiplies and adds two pairs of floats"),
        ("FSWZADD", "adds floats across a quad of threads"),
        ("FCMP", "picks a value by a float's sign"),
        ("RRO", "reduces the range before a special function"),
    ]),
    (OpcodeClass::Double, &[
        ("DADD", "adds doubles"),
        ("DMUL", "multiplies doubles"),
        ("DFMA", "multiplies doubles and adds a third"),
        ("DSETP", "compares doubles into a predicate"),
        ("DSET", "compares doubles into a register"),
        ("DMNMX", "takes the smaller or the larger double"),
    ]),
    (OpcodeClass::Half, &[
        ("HADD2", "adds pairs of halves; also widens a half"),
        ("HMUL2", "multiplies pairs of halves"),
        ("HFMA2", "multiplies and adds pairs of halves; also loads a constant"),
        ("HMNMX2", "takes the smaller or the larger halves"),
        ("HSET2", "compares halves into a register"),
        ("HSETP2", "compares halves into predicates"),
        ("FHADD", "adds a half to a float"),
        ("FHFMA", "multiplies halves and adds a float"),
        ("FHADD2", "adds pairs of halves to floats"),
        ("FHMUL2", "multiplies pairs of halves into floats"),
        ("FHFMA2", "multiplies pairs of halves and adds floats"),
        ("VHMNMX", "takes the smallest or the largest of three pairs of halves"),
    ]),
    (OpcodeClass::Special, &[
        ("MUFU", "approximates a reciprocal, root, logarithm, power of 2, sine or cosine"),
    ]),
    (OpcodeClass::Tensor, &[
        ("HMMA", "multiplies matrices of halves on the tensor cores"),
        ("IMMA", "multiplies matrices of integers on the tensor cores"),
        ("DMMA", "multiplies matrices of doubles on the tensor cores"),
        ("BMMA", "multiplies matrices of bits on the tensor cores"),
        ("QMMA", "multiplies matrices of 8-bit floats on the tensor cores"),
        ("OMMA", "multiplies matrices of 4-bit floats on the tensor cores"),
        ("HGMMA", "multiplies matrices of halves, four warps together"),
        ("IGMMA", "multiplies matrices of integers, four warps together"),
        ("QGMMA", "multiplies matrices of 8-bit floats, four warps together"),
        ("BGMMA", "multiplies matrices of bits, four warps together"),
        ("UTCHMMA", "multiplies matrices of halves into tensor memory"),
        ("UTCIMMA", "multiplies matrices of integers into tensor memory"),
        ("UTCQMMA", "multiplies matrices of 8-bit floats into tensor memory"),
        ("UTCOMMA", "multiplies matrices of 4-bit floats into tensor memory"),
    ]),
    (OpcodeClass::Integer, &[
        ("IADD", "adds integers"),
        ("IADD3", "adds three integers"),
        ("VIADD", "adds integers"),
        ("IMAD", "multiplies integers and adds; also moves, shifts and makes addresses"),
        ("IMUL", "multiplies integers"),
        ("XMAD", "multiplies 16-bit integers and adds"),
        ("IABS", "takes an integer's absolute value"),
        ("IMNMX", "takes the smaller or the larger integer"),
        ("VIMNMX", "takes the smaller or the larger integer"),
        ("VIMNMX3", "takes the smallest or the largest of three integers"),
        ("VIADDMNMX", "adds, then takes the smaller or the larger"),
        ("ISETP", "compares integers into a predicate"),
        ("ISET", "compares integers into a register"),
        ("ICMP", "picks a value by an integer's sign"),
        ("LEA", "shifts and adds, as for an address"),
        ("ISCADD", "shifts and adds"),
        ("LOP", "combines bits"),
        ("LOP3", "combines the bits of three values by a truth table"),
        ("SHF", "shifts across two registers"),
        ("SHL", "shifts left"),
        ("SHR", "shifts right"),
        ("PRMT", "picks bytes from two registers"),
        ("SGXT", "extends the sign of the low bits"),
        ("BMSK", "makes a mask of bits"),
        ("BREV", "reverses bits"),
        ("BFE", "extracts a bit field"),
        ("BFI", "inserts a bit field"),
        ("FLO", "finds the highest set bit"),
        ("POPC", "counts set bits"),
        ("IDP", "takes a dot product of small integers"),
        ("VABSDIFF", "takes the absolute difference of integers"),
        ("VABSDIFF4", "takes the absolute differences of four bytes"),
        ("IDP4A", "takes a dot product of four bytes"),
        ("IMADSP", "multiplies parts of integers and adds"),
        ("VISET", "compares packed integers into a register"),
        ("VADD", "adds parts of integers"),
        ("VMAD", "multiplies parts of integers and adds"),
        ("VMNMX", "takes the smaller or the larger of parts of integers"),
        ("VSET", "compares parts of integers into a register"),
        ("VSETP", "compares parts of integers into a predicate"),
        ("VSHL", "shifts a part of an integer left"),
        ("VSHR", "shifts a part of an integer right"),
        ("UCLEA", "makes the address of a constant for the whole warp"),
        ("SPARSIFY", "packs a vector into sparse form, with its metadata"),
        ("DECOMPRESS", "unpacks a compressed vector"),
    ]),
    (OpcodeClass::Conversion, &[
        ("F2F", "converts between sizes of float"),
        ("F2FP", "converts floats and packs them"),
        ("F2I", "converts a float to an integer"),
        ("F2IP", "converts floats to packed integers"),
        ("I2F", "converts an integer to a float"),
        ("I2FP", "converts an integer to a float"),
        ("I2I", "converts between sizes of integer"),
        ("I2IP", "converts integers and packs them"),
    ]),
    (OpcodeClass::Move, &[
        ("MOV", "copies a value"),
        ("MOVM", "transposes a small matrix across the warp"),
        ("SEL", "picks one of two values by a predicate"),
        ("S2R", "reads a special register, such as the thread's index"),
        ("S2UR", "reads a special register for the whole warp"),
        ("CS2R", "reads a clock, or zeroes two registers"),
        ("CS2UR", "reads a clock for the whole warp"),
        ("R2UR", "copies a register to a uniform one"),
        ("P2R", "packs predicates into a register"),
        ("R2P", "unpacks a register into predicates"),
        ("P2UR", "packs predicates into a uniform register"),
        ("UP2UR", "packs uniform predicates into a register"),
        ("PLOP3", "combines three predicates by a truth table"),
        ("PSETP", "combines predicates"),
        ("LEPC", "reads the program counter"),
        ("B2R", "reads a barrier's result"),
        ("R2B", "restores a barrier's state"),
        ("MOV64IUR", "copies a 64-bit constant or uniform value"),
        ("UR2UP", "unpacks a uniform register into uniform predicates"),
        ("PSET", "combines predicates into a register"),
        ("CSET", "tests the condition code into a register"),
        ("CSETP", "tests the condition code into a predicate"),
        ("RPCMOV", "saves or restores the return address"),
    ]),
    (OpcodeClass::Global, &[
        ("LDG", "loads from global memory"),
        ("STG", "stores to global memory"),
        ("ATOMG", "changes global memory atomically"),
        ("RED", "changes global memory atomically, with no result"),
        ("REDG", "changes global memory atomically, with no result"),
        ("LDGSTS", "copies global to shared memory asynchronously"),
        ("UTMALDG", "copies a tile from global to shared memory"),
        ("UTMASTG", "copies a tile from shared to global memory"),
        ("UTMAREDG", "adds a tile of shared memory into global memory"),
        ("UTMAPF", "prefetches a tile into the cache"),
        ("UBLKCP", "copies a block between global and shared memory"),
        ("UBLKRED", "combines a block of shared memory into global or cluster memory"),
        ("UBLKPF", "prefetches a block into the cache"),
        ("UBLKL2CCTL", "controls a block of the L2 cache"),
        ("UTMACCTL", "prefetches or invalidates a tensor map"),
        ("UTMAL2CCTL", "controls a tile in the L2 cache"),
        ("LDGMC", "loads from several GPUs and reduces the values"),
        ("USTGR", "stores to global memory with release, once per warp"),
        ("UREDGR", "changes global memory atomically with release, once per warp"),
        ("CCTL", "prefetches, flushes or invalidates cache lines"),
    ]),
    (OpcodeClass::Shared, &[
        ("LDS", "loads from shared memory"),
        ("STS", "stores to shared memory"),
        ("ATOMS", "changes shared memory atomically"),
        ("LDSM", "loads matrices from shared memory"),
        ("STSM", "stores matrices to shared memory"),
        ("STAS", "stores to another block's shared memory"),
        ("REDAS", "changes another block's shared memory atomically"),
        ("REDS", "changes shared memory atomically, with no result"),
        ("UMEMSETS", "fills a range of shared memory"),
    ]),
    (OpcodeClass::Local, &[
        ("LDL", "loads from the thread's local memory"),
        ("STL", "stores to the thread's local memory"),
        ("CCTLL", "controls the cache lines of local memory"),
    ]),
    (OpcodeClass::Generic, &[
        ("LD", "loads through a pointer that may be global, shared or local"),
        ("ST", "stores through a pointer that may be global, shared or local"),
        ("ATOM", "changes memory atomically through a generic pointer"),
        ("QSPC", "queries the memory space of a pointer"),
    ]),
    (OpcodeClass::Constant, &[
        ("LDC", "loads a constant or a parameter"),
        ("ULDC", "loads a constant or a parameter for the whole warp"),
        ("LDCU", "loads a constant or a parameter for the whole warp"),
    ]),
    (OpcodeClass::Texture, &[
        ("TEX", "samples a texture"),
        ("TLD", "loads a texel"),
        ("TLD4", "gathers four texels"),
        ("TXD", "samples a texture with gradients"),
        ("TXQ", "queries a texture's properties"),
        ("SULD", "loads from a surface"),
        ("SUST", "stores to a surface"),
        ("SURED", "changes a surface atomically"),
        ("SUATOM", "changes a surface atomically"),
        ("TEXS", "samples a texture, in a short encoding"),
        ("TLDS", "loads a texel, in a short encoding"),
        ("TLD4S", "gathers four texels, in a short encoding"),
        ("TMML", "queries a texture's level of detail"),
        ("SUQUERY", "queries a surface's properties"),
        ("CCTLT", "invalidates the texture cache"),
    ]),
    (OpcodeClass::Warp, &[
        ("SHFL", "reads a register of another thread of the warp"),
        ("VOTE", "gathers a predicate across the warp"),
        ("VOTEU", "gathers a predicate across the warp"),
        ("MATCH", "finds the threads that have the same value"),
        ("REDUX", "reduces across the warp"),
        ("CREDUX", "reduces across the warp"),
        ("ELECT", "picks one thread of the warp"),
    ]),
    (OpcodeClass::Sync, &[
        ("BAR", "waits for, or signals, the block's other threads"),
        ("WARPSYNC", "waits for threads of the warp"),
        ("WARPGROUP", "orders the matrix work of four warps"),
        ("MEMBAR", "orders this thread's accesses to memory"),
        ("FENCE", "orders asynchronous memory accesses"),
        ("ERRBAR", "waits for errors of earlier accesses"),
        ("DEPBAR", "waits for earlier instructions"),
        ("LDGDEPBAR", "commits a group of asynchronous copies"),
        ("SYNCS", "operates on an mbarrier in shared memory"),
        ("UCGABAR_ARV", "signals the cluster's barrier"),
        ("UCGABAR_WAIT", "waits at the cluster's barrier"),
        ("UTCBAR", "signals when tensor work has ended"),
        ("SYNCSU", "operates on an mbarrier, with a uniform result"),
        ("ARRIVES", "signals an mbarrier when asynchronous copies have ended"),
        ("WARPGROUPSET", "sets the counters of four warps"),
        ("CGAERRBAR", "waits for errors of the cluster's earlier accesses"),
        ("UTMACMDFLUSH", "commits a group of bulk copies"),
        ("NANOSLEEP", "sleeps"),
    ]),
    (OpcodeClass::Control, &[
        ("BRA", "branches"),
        ("BRX", "branches through a table"),
        ("BRXU", "branches through a table"),
        ("JMP", "jumps"),
        ("JMX", "jumps through a register"),
        ("CALL", "calls a function"),
        ("CAL", "calls a function"),
        ("JCAL", "calls a function"),
        ("RET", "returns"),
        ("EXIT", "ends the thread"),
        ("KILL", "ends the thread"),
        ("BPT", "traps"),
        ("BSSY", "sets the point where divergent threads reconverge"),
        ("BSYNC", "waits for divergent threads to reconverge"),
        ("BREAK", "leaves a convergence barrier"),
        ("BMOV", "saves or restores a convergence barrier"),
        ("SSY", "sets the point where divergent threads reconverge"),
        ("SYNC", "waits for divergent threads to reconverge"),
        ("PBK", "sets the target of a later BRK"),
        ("BRK", "leaves a loop"),
        ("YIELD", "lets other threads of the warp run"),
        ("ENDCOLLECTIVE", "ends a warp-collective operation"),
        ("JMXU", "jumps through a uniform register"),
        ("PCNT", "sets the target of a later CONT"),
        ("CONT", "goes on to a loop's next pass"),
        ("PRET", "sets the target of a later RET"),
        ("PEXIT", "sets the target of a later EXIT"),
        ("RTT", "returns from a trap"),
        ("NANOTRAP", "traps after a delay"),
    ]),
    (OpcodeClass::Other, &[
        ("NOP", "does nothing"),
        ("LDTM", "loads from tensor memory"),
        ("STTM", "stores to tensor memory"),
        ("USETMAXREG", "changes how many registers the warp has"),
        ("ACQBULK", "waits for the kernel before this one"),
        ("PREEXIT", "lets the next kernel start"),
        ("LDT", "loads from tensor memory"),
        ("STT", "stores to tensor memory"),
        ("UTCCP", "copies shared memory to tensor memory"),
        ("UTCSHIFT", "shifts rows in tensor memory"),
        ("UTCATOMSWS", "allocates or frees tensor memory"),
        ("UVIRTCOUNT", "accounts for a resource of the multiprocessor, such as tensor memory"),
        ("UGETNEXTWORKID", "takes over a block or a cluster that has not started"),
        ("ACQSHMINIT", "waits until shared memory is initialized"),
        ("PMTRIG", "signals a performance counter"),
        ("UTRACEEVENT", "records an event for a trace"),
        ("GETLMEMBASE", "reads the base address of local memory"),
        ("SETLMEMBASE", "sets the base address of local memory"),
        ("SETCTAID", "sets the block's index"),
    ]),
];
