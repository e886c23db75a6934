//! The data that code can reach, in a form that can be compared across builds.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use crate::model::name;

/// Half of a BLAKE3 hash. A library needs several for each of 100,000 functions, so size matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Digest([u8; 16]);

/// What goes into a digest. Snapshots store digests, so each of their versions has its scheme.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum DigestScheme {
    /// This has CUB's version namespaces and a function's own name, and lacks alignments and
    /// whether a variable is managed.
    Snapshot1,
    #[default]
    Current,
}

impl DigestScheme {
    /// Returns a symbol without the parts that change from build to build.
    pub fn name(self, symbol: &str) -> Cow<'_, str> {
        match (self, name::stable(symbol)) {
            (Self::Snapshot1, stable) => stable,
            (Self::Current, Cow::Borrowed(stable)) => name::unversioned(stable),
            (Self::Current, stable) => name::unversioned(&stable).into_owned().into(),
        }
    }
}

/// A variable, a string literal, or a piece of a constant bank.
pub(crate) struct DataItem<'a> {
    pub name: String,
    /// This is true for a variable that the program declares, which the host can read and write.
    pub is_variable: bool,
    pub content: DataContent<'a>,
    /// A hash of the name, the size, the initial value, and the names of what the item points to.
    pub digest: Digest,
    /// The indices of the items that this one points to.
    pub pointers: Vec<usize>,
    /// The constant bank and byte range through which code reads the item without a relocation.
    pub in_bank: Option<(u8, Range<u64>)>,
}

pub(crate) enum DataContent<'a> {
    Declaration(&'a str),
    /// The raw bytes, with `remarks` that describe their size and their pointers.
    Bytes {
        bytes: &'a [u8],
        remarks: Vec<String>,
    },
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::of_parts([bytes])
    }

    /// The parts are hashed without separators, so all but one must have a fixed length.
    pub fn of_parts(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(part.as_ref());
        }
        let mut bytes = [0; 16];
        hasher.finalize_xof().fill(&mut bytes);
        Self(bytes)
    }

    /// Keeps only the eight bytes that `Display` prints.
    pub fn shortened(mut self) -> Self {
        self.0[8..].fill(0);
        self
    }

    /// Parses the text that `Display` prints, which gives a shortened digest.
    pub fn parse(text: &str) -> Option<Self> {
        let number = u64::from_str_radix(text, 16).ok()?;
        (text.len() == 16).then(|| Self((u128::from(number) << 64).to_be_bytes()))
    }
}

impl DataItem<'_> {
    /// Hashes the item together with its address in a constant bank.
    pub fn digest_with_address(&self) -> Digest {
        let (bank, Range { start, .. }) = self.in_bank.clone().unwrap_or_default();
        Digest::of_parts([self.digest.as_ref(), &[bank], &start.to_le_bytes()]).shortened()
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", u128::from_be_bytes(self.0) >> 64)
    }
}

/// Returns the items reachable from `roots` in breadth-first order, and a digest of them that also
/// covers which item each root and each pointer leads to.
pub(crate) fn reachable_data<'d, 'a>(
    data: &'d [DataItem<'a>],
    roots: &[usize],
) -> (Vec<&'d DataItem<'a>>, Digest) {
    let mut positions = HashMap::new();
    let mut reached = Vec::new();
    let mut summary = Vec::new();
    let mut pending = std::collections::VecDeque::from(roots.to_vec());
    while let Some(index) = pending.pop_front() {
        let position = *positions.entry(index).or_insert(reached.len());
        summary.extend(position.to_le_bytes());
        if position == reached.len() {
            let datum = &data[index];
            summary.extend(datum.digest.0);
            if let Some((_, bytes)) = &datum.in_bank {
                summary.extend(bytes.start.to_le_bytes());
            }
            pending.extend(&datum.pointers);
            reached.push(datum);
        }
    }
    (reached, Digest::of(summary))
}

/// Hashes an item of a constant bank with its address, and with all that it points to.
pub(crate) fn digest_of_bank_item(data: &[DataItem], index: usize) -> Digest {
    let (_, reached) = reachable_data(data, &[index]);
    Digest::of_parts([data[index].digest_with_address(), reached]).shortened()
}
