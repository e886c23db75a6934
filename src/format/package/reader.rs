//! Takes a package apart, layer by layer, down to the members that look like code.

use std::io::{Read, Seek};
use std::path::Path;

use super::budget::UnpackBudget;
use super::content::{PackageContent, PackageMember};
use super::links::join;
use super::spool::spool;
use super::tar_file::{ForwardStream, TarListing};
use super::zip_file::ZipMembers;
use crate::format::detect::{
    DetectedFormat, PackedFormat, SNIFF_LENGTH, is_named_like_code, sniff,
};
use crate::format::stream::{StreamCodec, stream_error};
use crate::format::{ByteRegion, FormatError, Result, archive, limits};
use crate::model::FileKind;

/// Reads the packages in one file, within limits that follow from that file's size.
pub(crate) struct PackageReader {
    own: UnpackBudget,
    /// Inner packages have a budget of their own, so that a bomb among them spares the rest.
    incidental: UnpackBudget,
}

/// Where some bytes lie in the outermost package. The fields are those of [`PackageMember`].
#[derive(Clone)]
struct MemberPlace {
    name: String,
    depth: usize,
    is_incidental: bool,
}

impl PackageReader {
    pub fn for_size(size: u64) -> Self {
        Self {
            own: UnpackBudget::for_size(size),
            incidental: UnpackBudget::for_size(size),
        }
    }

    /// Fails only if no part can be read. `depth` counts the archives around `region`.
    pub fn read(
        &self,
        region: &ByteRegion,
        format: PackedFormat,
        depth: usize,
    ) -> Result<PackageContent> {
        let place = MemberPlace {
            name: String::new(),
            depth,
            is_incidental: false,
        };
        self.read_region(region, format, &place)
    }

    fn budget(&self, place: &MemberPlace) -> &UnpackBudget {
        match place.is_incidental {
            true => &self.incidental,
            false => &self.own,
        }
    }

    fn read_region(
        &self,
        region: &ByteRegion,
        format: PackedFormat,
        place: &MemberPlace,
    ) -> Result<PackageContent> {
        match format {
            PackedFormat::Zip => self.read_zip(region, &place.deeper()?),
            PackedFormat::Deb => self.read_deb(region, &place.deeper()?),
            PackedFormat::Tar => {
                Ok(self.read_tar(region.reader(), FileKind::Tar, &place.deeper()?))
            }
            PackedFormat::Stream(_) | PackedFormat::Unopenable(_) => self.read_stream(
                &mut region.reader(),
                DetectedFormat::Packed(format),
                None,
                place,
            ),
        }
    }

    /// Reads a stream whose format is known, and keeps no more of it than the format needs.
    fn read_stream(
        &self,
        stream: &mut dyn Read,
        format: DetectedFormat,
        size: Option<u64>,
        place: &MemberPlace,
    ) -> Result<PackageContent> {
        let budget = self.budget(place);
        let DetectedFormat::Packed(format) = format else {
            return Ok(place.member(Ok(spool(stream, size, budget)?)));
        };
        match format {
            PackedFormat::Zip | PackedFormat::Deb => {
                self.read_region(&spool(stream, size, budget)?, format, place)
            }
            PackedFormat::Tar => {
                let stream = ForwardStream::new(stream, budget);
                Ok(self.read_tar(stream, FileKind::Tar, &place.deeper()?))
            }
            PackedFormat::Stream(codec) => {
                let place = place.deeper()?;
                self.decode(stream, codec, &place, |unpacked| {
                    let (format, mut whole) = sniff_stream(unpacked, "")?;
                    match format {
                        // A tar file and its compression count as one level.
                        Some(DetectedFormat::Packed(PackedFormat::Tar)) => {
                            let stream = ForwardStream::new(&mut whole, budget);
                            Ok(self.read_tar(stream, FileKind::Tar, &place))
                        }
                        Some(format) => self.read_stream(&mut whole, format, None, &place),
                        None => Ok(PackageContent::default()),
                    }
                })
            }
            PackedFormat::Unopenable(what) => Err(FormatError::Unopenable(what)),
        }
    }

    /// Gives `read` the unpacked stream, and divides the packed bytes among what it finds.
    fn decode(
        &self,
        packed: &mut dyn Read,
        codec: StreamCodec,
        place: &MemberPlace,
        read: impl FnOnce(&mut dyn Read) -> Result<PackageContent>,
    ) -> Result<PackageContent> {
        let mut counted = packed.take(u64::MAX);
        let decoder = codec.decoder(&mut counted).map_err(stream_error)?;
        let mut unpacked = self.budget(place).meter(decoder);
        let mut content = read(&mut unpacked)?;
        let unpacked_size = unpacked.count;
        drop(unpacked);
        content.apportion_size(u64::MAX - counted.limit(), unpacked_size);
        Ok(content)
    }

    /// Reads one member of an archive. A failure becomes a member that has the error.
    fn read_member(
        &self,
        stream: &mut dyn Read,
        size: u64,
        mut place: MemberPlace,
    ) -> PackageContent {
        let found = sniff_stream(stream, &place.name).and_then(|(format, mut whole)| {
            let Some(format) = format else {
                return Ok(PackageContent::default());
            };
            self.budget(&place).kept.spend(place.name.len())?;
            if matches!(format, DetectedFormat::Packed(_)) {
                place.is_incidental |= !is_named_like_code(place.name.as_ref());
            }
            self.read_stream(&mut whole, format, Some(size), &place)
        });
        found.unwrap_or_else(|error| place.member(Err(error)))
    }

    /// A conda package is a zip file with its files in `pkg-NAME.tar.zst`.
    fn read_zip(&self, region: &ByteRegion, place: &MemberPlace) -> Result<PackageContent> {
        let zip = ZipMembers::open(region)?;
        let is_payload =
            |name: &str| name.starts_with("pkg-") && name.contains(".tar") && !name.contains('/');
        let is_conda = zip.has_member(|name| name == "metadata.json") && zip.has_member(is_payload);
        let mut content = zip.visit(self.budget(place), &|name, bytes| match bytes {
            Ok((stream, _)) if is_conda && is_payload(name) => {
                self.read_payload(stream, FileKind::Conda, place)
            }
            Ok((stream, size)) => self.read_member(stream, size, place.inside(name)),
            Err(error) => place.inside(name).member(Err(error)),
        })?;
        content.kind = Some(if is_conda {
            FileKind::Conda
        } else {
            FileKind::Wheel
        });
        Ok(content)
    }

    /// A Debian package is an `ar` archive with its files in `data.tar`, which may be compressed.
    fn read_deb(&self, region: &ByteRegion, place: &MemberPlace) -> Result<PackageContent> {
        let (members, damage) = archive::members(region, false);
        self.budget(place).members.spend(members.len())?;
        let mut content = PackageContent::default();
        let mut has_payload = false;
        for member in members {
            let Some(bytes) = member.bytes else { continue };
            let stream = &mut bytes.reader();
            if member.name.starts_with("data.tar") {
                has_payload = true;
                content.append(self.read_payload(stream, FileKind::Deb, place));
            } else {
                content.append(self.read_member(stream, bytes.len(), place.inside(&member.name)));
            }
        }
        match damage {
            Some((_, error)) if !has_payload => return Err(error),
            Some((_, error)) => content.append(place.member(Err(error))),
            None if !has_payload => return Err(FormatError::Unfinished("its members")),
            None => {}
        }
        content.kind = Some(FileKind::Deb);
        Ok(content)
    }

    /// Reads the tar file that holds a package's files, which count as the package's own members.
    fn read_payload(
        &self,
        stream: &mut dyn Read,
        kind: FileKind,
        place: &MemberPlace,
    ) -> PackageContent {
        let read_tar = |stream: &mut dyn Read| {
            Ok(self.read_tar(ForwardStream::new(stream, self.budget(place)), kind, place))
        };
        let found = sniff_stream(stream, "").and_then(|(format, mut whole)| match format {
            Some(DetectedFormat::Packed(PackedFormat::Stream(codec))) => {
                self.decode(&mut whole, codec, place, read_tar)
            }
            Some(DetectedFormat::Packed(PackedFormat::Unopenable(what))) => {
                Err(FormatError::Unopenable(what))
            }
            _ => read_tar(&mut whole),
        });
        found.unwrap_or_else(|error| place.member(Err(error)))
    }

    fn read_tar(
        &self,
        input: impl Read + Seek,
        mut kind: FileKind,
        place: &MemberPlace,
    ) -> PackageContent {
        let mut listing = TarListing::read(input, self.budget(place), &|name, stream, size| {
            self.read_member(stream, size, place.inside(name))
        });
        // The older format of conda is a plain tar file.
        if kind == FileKind::Tar && listing.has_file("info/index.json") {
            kind = FileKind::Conda;
        }
        // In conda and Debian packages, links rightly lead into the packages that they depend on.
        if kind == FileKind::Tar && listing.damage.is_none() {
            listing.check_links();
        }
        let mut content = listing.take_content();
        content.kind = Some(kind);
        content.links.append(listing.links.below(&place.name));
        for (name, why) in listing.unread {
            let mut unread = place.inside(&name);
            unread.is_incidental = true;
            content.append(unread.member(Err(FormatError::Unsupported(why))));
        }
        if let Some(error) = listing.damage {
            content.append(place.member(Err(error)));
        }
        content
    }
}

impl MemberPlace {
    /// Returns the place of what the archive or the stream at this place holds.
    fn deeper(&self) -> Result<Self> {
        limits::check_nesting(self.depth)?;
        limits::check_package_path(self.name.len())?;
        Ok(Self {
            depth: self.depth + 1,
            ..self.clone()
        })
    }

    fn inside(&self, name: &str) -> Self {
        Self {
            name: join(&self.name, name),
            ..*self
        }
    }

    fn member(&self, bytes: Result<ByteRegion>) -> PackageContent {
        PackageContent::from(PackageMember {
            name: self.name.clone(),
            stored_size: bytes.as_ref().map_or(0, ByteRegion::len),
            depth: self.depth,
            is_incidental: self.is_incidental,
            bytes,
        })
    }
}

/// Returns the format of a stream if that is worth opening, and the stream from its start again.
fn sniff_stream<'a>(
    stream: &'a mut dyn Read,
    name: &str,
) -> Result<(Option<DetectedFormat>, impl Read + use<'a>)> {
    let mut start = Vec::with_capacity(SNIFF_LENGTH as usize);
    let read = stream.take(SNIFF_LENGTH).read_to_end(&mut start);
    read.map_err(stream_error)?;
    let format = sniff(&start, Path::new(name));
    Ok((format, std::io::Cursor::new(start).chain(stream)))
}
