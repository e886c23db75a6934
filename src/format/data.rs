//! The data that code can reach, in a form that compares across builds.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

/// Half of a BLAKE3 hash, since a library takes several for each of 100,000 functions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Digest([u8; 16]);

/// A variable, a string literal, or a piece of a constant bank.
pub(crate) struct Datum<'a> {
    pub name: String,
    /// Whether someone declared it, and the host can read and write it.
    pub is_variable: bool,
    pub content: Content<'a>,
    /// Of its name, its size, its initial value, and the names of what it points to.
    pub digest: Digest,
    /// The indices of the data that it points to.
    pub pointers: Vec<usize>,
    /// The bank and the bytes by which code reads it with no relocation.
    pub in_bank: Option<(u8, Range<u64>)>,
}

pub(crate) enum Content<'a> {
    Declaration(&'a str),
    /// With its size and its pointers in words.
    Bytes {
        bytes: &'a [u8],
        remarks: Vec<String>,
    },
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::of_parts([bytes])
    }

    /// The parts are not kept apart, so all but one must have a fixed length.
    pub fn of_parts(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let (mut hasher, mut bytes) = (blake3::Hasher::new(), [0; 16]);
        parts
            .into_iter()
            .for_each(|part| _ = hasher.update(part.as_ref()));
        hasher.finalize_xof().fill(&mut bytes);
        Self(bytes)
    }
}

impl Digest {
    /// Only what it displays.
    pub fn shortened(mut self) -> Self {
        self.0[8..].fill(0);
        self
    }

    /// Of what a shortened one displays.
    pub fn parse(text: &str) -> Option<Self> {
        let number = u64::from_str_radix(text, 16)
            .ok()
            .filter(|_| text.len() == 16)?;
        Some(Self((u128::from(number) << 64).to_be_bytes()))
    }
}

impl Datum<'_> {
    /// Of what it is and where code finds it.
    pub fn placed_digest(&self) -> Digest {
        let (bank, start) = self
            .in_bank
            .as_ref()
            .map_or((0, 0), |(bank, bytes)| (*bank, bytes.start));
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
        self.0[..8]
            .iter()
            .try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// All that can be reached from `roots`, in the order in which it is first met, and a digest of it
/// that also tells which of them each root and each pointer leads to.
pub(crate) fn reach<'d, 'a>(
    data: &'d [Datum<'a>],
    roots: &[usize],
) -> (Vec<&'d Datum<'a>>, Digest) {
    let (mut places, mut reached, mut summary) = (HashMap::new(), Vec::new(), Vec::new());
    let mut pending = std::collections::VecDeque::from(roots.to_vec());
    while let Some(index) = pending.pop_front() {
        let place = *places.entry(index).or_insert(reached.len());
        summary.extend(place.to_le_bytes());
        if place == reached.len() {
            let datum = &data[index];
            summary.extend(datum.digest.0);
            summary.extend(
                datum
                    .in_bank
                    .iter()
                    .flat_map(|(_, bytes)| bytes.start.to_le_bytes()),
            );
            pending.extend(&datum.pointers);
            reached.push(datum);
        }
    }
    (reached, Digest::of(summary))
}
