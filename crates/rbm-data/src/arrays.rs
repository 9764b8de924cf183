//! Named arrays in an NPZ file.

use std::io::{self, Cursor, Write};
use std::path::Path;

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::read::npz;
use crate::write::write_npy_header;
use crate::{Error, Table};

/// An array of single precision.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedArray {
    /// Its name.
    pub name: &'static str,
    /// Its size along each axis.
    pub shape: Vec<usize>,
    /// Its values, in C order.
    pub values: Vec<f32>,
}

/// Writes an NPZ file.
pub fn write_arrays(arrays: &[NamedArray], to: &mut dyn Write) -> io::Result<()> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored).large_file(true);
    for NamedArray { name, shape, values } in arrays {
        archive.start_file(format!("{name}.npy"), options)?;
        write_npy_header(&mut archive, "<f4", shape)?;
        archive.write_all(bytemuck::cast_slice(values))?;
    }
    to.write_all(archive.finish()?.get_ref())
}

/// The arrays of a file with their names, if it is NPZ and has several.
pub fn open_arrays(path: &Path) -> Result<Vec<(String, Table<'static>)>, Error> {
    // Anything but a file can be read only once.
    if !path.is_file() {
        return Ok(Vec::new());
    }
    npz::arrays(path).map_err(|fault| Error::in_file(path, fault))
}
