//! What was found in a package.

use super::links::PackageLinks;
use crate::format::{ByteRegion, Result, share};
use crate::model::FileKind;

#[derive(Default)]
pub(crate) struct PackageContent {
    /// The kind is `None` for a compressed file that is no package. It has at most one member.
    pub kind: Option<FileKind>,
    /// The members that look like compiled code, and those that could not be read, in file order.
    pub members: Vec<PackageMember>,
    pub links: PackageLinks,
}

pub(crate) struct PackageMember {
    /// An inner package counts as a folder in the name. The outermost one has an empty name.
    pub name: String,
    /// The member's share of the outermost package's size.
    pub stored_size: u64,
    /// The number of archives and streams around the member.
    pub depth: usize,
    /// The package is sound even if this member is not, as with an archive among its test data.
    pub is_incidental: bool,
    pub bytes: Result<ByteRegion>,
}

impl PackageContent {
    pub(super) fn append(&mut self, other: Self) {
        self.members.extend(other.members);
        self.links.append(other.links);
    }

    /// Scales the members' sizes for a layer that stores `unpacked` bytes in `stored` bytes.
    pub(super) fn apportion_size(&mut self, stored: u64, unpacked: u64) {
        for member in &mut self.members {
            member.stored_size = share(stored, member.stored_size, unpacked);
        }
    }
}

impl From<PackageMember> for PackageContent {
    fn from(member: PackageMember) -> Self {
        Self {
            members: vec![member],
            ..Self::default()
        }
    }
}
