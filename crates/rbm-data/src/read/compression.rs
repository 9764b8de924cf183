//! Unpacks gzip, bzip2, xz and zstd, within a limit on the unpacked size.

use std::fmt::Display;
use std::io::Read;

use crate::error::Fault;
use crate::storage::Buffer;

/// Compressed data may always unpack to this many bytes, and to more at up to this ratio.
const ALWAYS_UNPACKED: u64 = 1 << 28;
const MAX_RATIO: u64 = 200;

/// Whether data unpacks to far more than any real data does.
pub(super) fn grows_too_much(packed: u64, unpacked: u64) -> bool {
    unpacked > ALWAYS_UNPACKED.max(packed.saturating_mul(MAX_RATIO))
}

pub(crate) fn check_growth(packed: u64, unpacked: u64) -> Result<(), Fault> {
    match grows_too_much(packed, unpacked) {
        true => Err(format!("it unpacks to over {MAX_RATIO} times its size, which is past the limit: if it is real data, unpack it first").into()),
        false => Ok(()),
    }
}

/// Unpacks a compressed buffer, and returns any other as it is.
pub(super) fn unpack(buffer: Buffer) -> Result<Buffer, Fault> {
    let codec = match *buffer {
        [0x1f, 0x8b, ..] => "gzip",
        // The magic numbers of a block and of the stream's end tell bzip2 from text that starts with `BZh`.
        [b'B', b'Z', b'h', _, 0x31, 0x41, 0x59, ..] | [b'B', b'Z', b'h', _, 0x17, 0x72, 0x45, ..] => "bzip2",
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => "xz",
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => "zstd",
        _ => return Ok(buffer),
    };
    let mut unpacking = Unpacking { codec, packed: buffer.len(), bytes: Vec::new() };
    let mut rest = &buffer[..];
    // Parallel packers write many streams, and tapes and block devices leave zeros after them.
    while let Some(start) = rest.iter().position(|&byte| byte != 0) {
        rest = unpacking.stream(&rest[start..])?;
    }
    Ok(Buffer::Read(unpacking.bytes))
}

struct Unpacking {
    codec: &'static str,
    packed: usize,
    bytes: Vec<u8>,
}

impl Unpacking {
    /// Unpacks the stream at the start of `input`, and returns what follows it.
    fn stream<'a>(&mut self, input: &'a [u8]) -> Result<&'a [u8], Fault> {
        match self.codec {
            "gzip" => self.drain(&mut flate2::bufread::GzDecoder::new(input), |decoder| decoder.get_ref()),
            #[cfg(feature = "compression")]
            "bzip2" => self.drain(&mut bzip2::bufread::BzDecoder::new(input), |decoder| decoder.get_ref()),
            #[cfg(feature = "compression")]
            "xz" => {
                // Four times the dictionary of `xz -9`, in KiB. A header may ask for gigabytes.
                let mut decoder = lzma_rust2::XzReader::new_mem_limit(input, false, 1 << 18);
                self.drain(&mut decoder, |decoder| decoder.inner())
            }
            #[cfg(feature = "compression")]
            "zstd" => self.zstd_frame(input),
            codec => Err(format!("reading {codec} needs the Cargo feature `compression`").into()),
        }
    }

    #[cfg(feature = "compression")]
    fn zstd_frame<'a>(&mut self, input: &'a [u8]) -> Result<&'a [u8], Fault> {
        use ruzstd::decoding::StreamingDecoder;
        use ruzstd::decoding::errors::{FrameDecoderError::ReadFrameHeaderError, ReadFrameHeaderError::SkipFrame};

        let mut frame = match StreamingDecoder::new(input) {
            Err(ReadFrameHeaderError(SkipFrame { length, .. }))
                if let Some(rest) = input[8..].get(length as usize..) =>
            {
                return Ok(rest);
            }
            frame => frame.map_err(|cause| self.damaged(cause))?,
        };
        let rest = self.drain(&mut frame, |frame| frame.get_ref())?;
        match frame.decoder.get_checksum_from_data() {
            stated @ Some(_) if stated != frame.decoder.get_calculated_checksum() => {
                Err(self.damaged("wrong checksum"))
            }
            _ => Ok(rest),
        }
    }

    /// Reads in pieces, so that data past the limit is refused early.
    fn drain<'a, D: Read>(&mut self, decoder: &mut D, unread: fn(&D) -> &'a [u8]) -> Result<&'a [u8], Fault> {
        loop {
            let piece = decoder.take(ALWAYS_UNPACKED / 8).read_to_end(&mut self.bytes);
            if piece.map_err(|cause| self.damaged(cause))? == 0 {
                return Ok(unread(decoder));
            }
            check_growth((self.packed - unread(decoder).len()) as u64, self.bytes.len() as u64)?;
        }
    }

    fn damaged(&self, cause: impl Display) -> Fault {
        format!("the {} data is cut short or damaged ({cause})", self.codec).into()
    }
}
