//! From a path to bytes, and from bytes to text.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use rbm_core::pages;

use crate::error::Fault;
use crate::storage::Buffer;
use crate::text::quoted;

/// Files from this size on are mapped.
const MAPPED_FROM: u64 = 1 << 24;

pub(crate) fn load(path: &Path) -> Result<Buffer, Fault> {
    if path == Path::new("-") {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes)?;
        return Ok(Buffer::Read(bytes));
    }
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    if size >= MAPPED_FROM {
        #[expect(
            unsafe_code,
            reason = "no library can promise that another program leaves the file alone while it is mapped"
        )]
        return Ok(Buffer::Mapped(unsafe { memmap2::Mmap::map(&file) }?));
    }
    let mut bytes = pages::with_room(size as usize);
    file.read_to_end(&mut bytes)?;
    Ok(Buffer::Read(bytes))
}

/// The encoding of this name, or UTF-8.
pub(crate) fn encoding(name: Option<&str>) -> Result<&'static Encoding, Fault> {
    let Some(name) = name else { return Ok(UTF_8) };
    Ok(Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
        format!("--encoding {} is not known: use a name such as windows-1252, shift_jis or utf-16le", quoted(name))
    })?)
}

/// Decodes bytes as text. A byte-order mark overrides the encoding.
pub(super) fn text<'a>(bytes: &'a [u8], encoding: &'static Encoding) -> Result<Cow<'a, str>, Fault> {
    let (text, used, malformed) = encoding.decode(bytes);
    let line_of = |mark: char| text.split('\n').take_while(|line| !line.contains(mark)).count() + 1;
    if malformed {
        let line = line_of(char::REPLACEMENT_CHARACTER);
        let advice = "name its --encoding, such as windows-1252 for Excel's CSV";
        Err(format!("line {line} is not {} text, and the file is not IDX, NPY or NPZ: {advice}", used.name()).into())
    } else if text.contains('\0') {
        let advice = "remove it, or use --encoding utf-16le if the file is UTF-16";
        Err(format!("line {} has a NUL byte, which is not text: {advice}", line_of('\0')).into())
    } else {
        Ok(text)
    }
}

/// Refuses UTF-8 where an encoding was named for another file, since most encodings would read it as other letters.
pub(super) fn check_inherited(bytes: &[u8], encoding: &'static Encoding) -> Result<(), Fault> {
    if encoding != UTF_8 && Encoding::for_bom(bytes).is_none() && !bytes.is_ascii() && str::from_utf8(bytes).is_ok() {
        let name = encoding.name();
        return Err(format!("it looks like UTF-8, but the other data was {name}: say which with --encoding").into());
    }
    Ok(())
}
