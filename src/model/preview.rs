//! How a preview of a kernel was made, or why there is none.

/// The ways to get one kernel early, from the fastest to the slowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PreviewMethod {
    /// NVRTC compiles a slice of the user's files, with stubs for the host's headers.
    Nvrtc,
    /// nvcc compiles an excerpt of the preprocessed source.
    Excerpt,
    /// ptxas assembles one entry of the real compile's PTX.
    OneEntry,
    /// The source is compiled, but the other sources of its link are not.
    Unlinked,
}

/// Why there is no preview. The messages are short enough for the top line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NoPreview {
    #[error("no kernel is in view")]
    NoKernel,
    #[error("the options changed")]
    OtherOptions,
    #[error("only the link makes its code")]
    NeedsLink,
    #[error("the source has Tile code")]
    TileCode,
    #[error("no core is free")]
    NoFreeCore,
    #[error("it takes a lambda or local type")]
    LocalType,
    #[error("it does not compile alone")]
    Failed,
    #[error("an earlier one differed")]
    Differed,
}
