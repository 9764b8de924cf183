//! From a path to bytes, and from bytes to text.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use crate::error::Fault;
use crate::storage::Buffer;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
/// Files from this size on are mapped.
const MAPPED_FROM: u64 = 1 << 24;
/// Compressed data may always unpack to this many bytes, and to more at up to this ratio.
const ALWAYS_UNPACKED: u64 = 1 << 28;
const MAX_RATIO: u64 = 200;

pub(super) fn contents(path: &Path) -> Result<Buffer, Fault> {
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        io::stdin().read_to_end(&mut bytes)?;
        return Ok(Buffer::Read(bytes));
    }
    let mut file = File::open(path)?;
    if file.metadata()?.len() >= MAPPED_FROM {
        #[expect(
            unsafe_code,
            reason = "no library can promise that another program leaves the file alone while it is mapped"
        )]
        return Ok(Buffer::Mapped(unsafe { memmap2::Mmap::map(&file) }?));
    }
    file.read_to_end(&mut bytes)?;
    Ok(Buffer::Read(bytes))
}

/// Refuses data that unpacks to far more than any real data does.
pub(super) fn check_growth(packed: u64, unpacked: u64) -> Result<(), Fault> {
    match unpacked > ALWAYS_UNPACKED.max(packed.saturating_mul(MAX_RATIO)) {
        true => Err(format!("it unpacks to over {MAX_RATIO} times its size, which is past the limit: if it is real data, unpack it first").into()),
        false => Ok(()),
    }
}

pub(super) fn gunzip(buffer: Buffer) -> Result<Buffer, Fault> {
    if !buffer.starts_with(GZIP_MAGIC) {
        return Ok(buffer);
    }
    let (mut decoder, mut bytes) = (MultiGzDecoder::new(&buffer[..]), Vec::new());
    let damaged = |cause| format!("the gzip data is cut short or damaged ({cause})");
    while decoder.by_ref().take(ALWAYS_UNPACKED / 8).read_to_end(&mut bytes).map_err(damaged)? > 0 {
        check_growth((buffer.len() - decoder.get_ref().len()) as u64, bytes.len() as u64)?;
    }
    Ok(Buffer::Read(bytes))
}

pub(super) fn text(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text),
        (text, ..) => {
            let line =
                text.split('\n').position(|line| line.contains(['\0', char::REPLACEMENT_CHARACTER])).unwrap_or(0) + 1;
            Err(format!("line {line} is not UTF-8 text, and the file is not IDX, NPY or NPZ: if it is a table, save it as CSV in UTF-8").into())
        }
    }
}
