//! GPU architectures, and the rules for which code is compatible with which target.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A GPU architecture, such as `sm_90a`.
///
/// ```
/// let arch: fatscope::Arch = "9.0a".parse()?;
/// assert_eq!(arch.to_string(), "sm_90a");
/// # Ok::<(), fatscope::ParseArchError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    pub(crate) sm: u32,
    pub(crate) suffix: Suffix,
}

/// The letter after an architecture's number. The variants are ordered from most to least portable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Suffix {
    /// The code has no suffix, so later GPUs can run or compile it too.
    None,
    /// With `f`, the code runs on this GPU and on the later GPUs of its family.
    Family,
    /// With `a`, the code runs only on this GPU.
    Specific,
}

impl Suffix {
    pub(crate) fn letter(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Family => "f",
            Self::Specific => "a",
        }
    }
}

impl Arch {
    pub(crate) const OLDEST_FOR_TILE_IR: Self = Self::plain(80);

    /// Converts a compute capability: `Arch::new(9, 0)` is `sm_90`. The minor number has one digit.
    pub const fn new(major: u8, minor: u8) -> Option<Self> {
        match (major, minor) {
            (1..=99, 0..=9) => Some(Self::plain(major as u32 * 10 + minor as u32)),
            _ => None,
        }
    }

    /// Returns the same architecture with another suffix.
    #[must_use]
    pub const fn with_suffix(self, suffix: Suffix) -> Self {
        Self { suffix, ..self }
    }

    /// Returns the 9 of `sm_90a`.
    pub const fn major(self) -> u32 {
        self.sm / 10
    }

    /// Returns the 0 of `sm_90a`.
    pub const fn minor(self) -> u32 {
        self.sm % 10
    }

    /// Returns the `a` of `sm_90a`.
    pub const fn suffix(self) -> Suffix {
        self.suffix
    }

    pub(crate) const fn of(sm: u32, suffix: Suffix) -> Self {
        Self { sm, suffix }
    }

    pub(crate) const fn plain(sm: u32) -> Self {
        Self::of(sm, Suffix::None)
    }

    /// Returns the name of the virtual architecture, such as `compute_90`.
    pub(crate) fn compute_name(self) -> String {
        self.to_string().replacen("sm", "compute", 1)
    }

    /// Checks that SASS built for `self` can be linked for `target`.
    pub(crate) fn sass_fits(self, target: Self) -> bool {
        self.ir_fits(target) && self.shares_machine_code_with(target)
    }

    /// Checks that PTX or LTO-IR built for `self` can be compiled for `target`.
    pub(crate) fn ir_fits(self, target: Self) -> bool {
        match self.suffix {
            Suffix::None => self.sm <= target.sm,
            Suffix::Family => self.sm <= target.sm && self.same_family(target),
            Suffix::Specific => self == target,
        }
    }

    /// Checks that `gpu` runs SASS built for `self`. A Jetson runs only its own SASS, which no
    /// other GPU runs, although the linker accepts the mix.
    pub(crate) fn sass_runs_on(self, gpu: Self) -> bool {
        let is_jetson = |arch: Self| matches!(arch.sm, 32 | 53 | 62 | 72 | 87 | 101 | 110);
        let is_later =
            self.major() == gpu.major() && self.sm < gpu.sm && !is_jetson(self) && !is_jetson(gpu);
        self.sm == gpu.sm || (is_later && self.suffix != Suffix::Specific)
    }

    /// Checks that the driver can JIT-compile PTX built for `self` on `gpu`.
    pub(crate) fn ptx_runs_on(self, gpu: Self) -> bool {
        self.ir_fits(gpu.gpu()) || (self.sm, gpu.sm) == (101, 110)
    }

    fn same_family(self, other: Self) -> bool {
        // sm_101 is the old name of sm_110, and is not in the sm_100 family.
        let family = |sm: u32| if sm == 101 { 11 } else { sm / 10 };
        family(self.sm) == family(other.sm)
    }

    fn shares_machine_code_with(self, target: Self) -> bool {
        // sm_107 is numbered like the sm_100 family, but nvJitLink refuses that SASS for it.
        self.sm == target.sm || (self.same_family(target) && target.sm != 107)
    }

    /// Adds the suffix `a`, which gives the target that accepts all the code that this GPU runs.
    pub(crate) fn gpu(self) -> Self {
        Self::of(self.sm, Suffix::Specific)
    }

    /// Applies `self` as a filter: `sm_90` also matches `sm_90a`, and `sm_90a` matches only itself.
    pub(crate) fn selects(self, built_for: Self) -> bool {
        self == built_for || (self.suffix == Suffix::None && self.sm == built_for.sm)
    }

    /// Returns the GPUs that have known products, oldest first. sm_101 was renamed to sm_110.
    pub(crate) fn known_gpus() -> impl Iterator<Item = Self> {
        let all = (10..=999).map(Self::plain);
        all.filter(|gpu| !gpu.products().is_empty() && gpu.sm != 101)
    }

    /// Names a few well-known products, to help people find their GPU.
    pub(crate) fn products(self) -> &'static str {
        match self.sm {
            35 | 37 => "Kepler: K40, K80",
            50 | 52 => "Maxwell: GTX 900, M40",
            53 => "Maxwell: Jetson Nano, TX1",
            60 => "Pascal: P100",
            61 => "Pascal: GTX 10, P40",
            62 => "Pascal: Jetson TX2",
            70 => "Volta: V100",
            72 => "Volta: Jetson Xavier",
            75 => "Turing: T4, RTX 20",
            80 => "Ampere: A100, A30",
            86 => "Ampere: A10, RTX 30",
            87 => "Ampere: Jetson Orin",
            89 => "Ada: L4, L40, RTX 40",
            90 => "Hopper: H100, H200",
            100 => "Blackwell: B200",
            103 => "Blackwell: B300",
            101 | 110 => "Blackwell: Jetson Thor",
            120 => "Blackwell: RTX 50",
            121 => "Blackwell: GB10",
            _ => "",
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("sm_{}{}", self.sm, self.suffix.letter()))
    }
}

impl Serialize for Arch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Arch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}

/// The error for text that is not the name of an architecture.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not an architecture; write it like sm_90, sm_90a or sm_100f")]
pub struct ParseArchError(String);

impl FromStr for Arch {
    type Err = ParseArchError;

    /// Accepts the spellings of nvcc (`sm_90`, `compute_90`), CMake (`90`) and PyTorch (`9.0`).
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let lower = text.trim().to_ascii_lowercase();
        let bare = ["sm_", "sm", "compute_", "lto_"]
            .iter()
            .find_map(|prefix| lower.strip_prefix(prefix))
            .unwrap_or(&lower);
        let (number, suffix) = match (bare.strip_suffix('a'), bare.strip_suffix('f')) {
            (Some(number), _) => (number, Suffix::Specific),
            (_, Some(number)) => (number, Suffix::Family),
            _ => (bare, Suffix::None),
        };
        let digits = match number.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
            _ => number.to_owned(),
        };
        match digits.parse() {
            Ok(sm @ 10..=999) => Ok(Self::of(sm, suffix)),
            _ => Err(ParseArchError(text.to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arch(text: &str) -> Arch {
        text.parse().unwrap()
    }

    #[test]
    fn reads_every_common_spelling() {
        for text in ["sm_90a", "SM_90A", "compute_90a", "90a", "9.0a", "sm90a"] {
            assert_eq!(arch(text).to_string(), "sm_90a");
        }
        for text in ["", "sm_", "sm_9", "hopper", "sm_90x", "9.00", "-90"] {
            assert!(text.parse::<Arch>().is_err(), "{text}");
        }
    }

    #[test]
    fn compatibility_follows_the_suffix_rules() {
        let cases = [
            // code, target, as SASS, as PTX or LTO-IR
            ("80", "86", true, true),
            ("86", "80", false, false),
            ("80", "90", false, true),
            ("80", "87", true, true),
            ("100", "107", false, true),
            ("90", "90a", true, true),
            ("90a", "90", false, false),
            ("90a", "100", false, false),
            ("100f", "103", true, true),
            ("100f", "100a", true, true),
            ("100f", "120", false, false),
            ("100a", "100f", false, false),
        ];
        for (code, target, sass, portable) in cases {
            let (code, target) = (arch(code), arch(target));
            assert_eq!(code.sass_fits(target), sass, "SASS {code} {target}");
            assert_eq!(code.ir_fits(target), portable, "{code} {target}");
        }
    }
}
