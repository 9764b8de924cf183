//! Writes rows as they come, so that results never have to be held whole.

use std::collections::BTreeMap;
use std::io::{self, Write};

use npyz::WriterBuilder;
use serde_json::json;

use crate::cell::Cell;
use crate::text::{escape, plain_number};
#[cfg(feature = "formats")]
use crate::typed::PackedWriter;
use crate::{Format, Ids, Table};

pub(super) const WORDS_NEED_TEXT: &str = "the results hold words, so they need a text file such as .csv";

/// What is known of some results before their first row.
#[derive(Clone, Debug, Default)]
pub struct Document<'a> {
    /// The key of the results in JSON.
    pub key: &'a str,
    /// The number of rows.
    pub rows: usize,
    /// Whether each row is a single value, so that an array of them has one axis.
    pub flat: bool,
    /// Whether a row starts with its label, for svmlight.
    pub labelled: bool,
    /// The columns that name the rows.
    pub ids: &'a [Ids],
    /// The Arrow types that columns should have where they can, by name.
    pub types: BTreeMap<String, String>,
}

/// Writes the rows of a [`Document`], a table at a time.
pub struct RowWriter<'a> {
    format: Format,
    document: Document<'a>,
    to: &'a mut dyn Write,
    started: bool,
    written: usize,
    buffer: Vec<u8>,
    #[cfg(feature = "formats")]
    packed: Option<PackedWriter>,
}

/// Appends the shortest text that reads back as this number.
fn push_number(to: &mut Vec<u8>, number: impl zmij::Float, decimal: char) {
    let mut buffer = zmij::Buffer::new();
    let start = to.len();
    let text = buffer.format(number);
    to.extend(text.strip_suffix(".0").unwrap_or(text).bytes());
    if decimal != '.' {
        to[start..].iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = decimal as u8);
    }
}

/// Appends a cell's text. A word is escaped, so that a spreadsheet does not run it as a formula.
#[inline]
fn push_cell(to: &mut Vec<u8>, cell: &Cell, decimal: char) {
    match *cell {
        // An empty cell would vanish between spaces, or alone on its line.
        Cell::Missing => to.extend(b"NA"),
        Cell::Single(number) => push_number(to, number, decimal),
        // An exponent would turn a column of large integers into one of fractions.
        Cell::Double(number) if (1e15..u64::MAX as f64).contains(&number.abs()) && number.fract() == 0.0 => {
            to.extend(format!("{number:.0}").bytes())
        }
        Cell::Double(number) => push_number(to, number, decimal),
        Cell::Integer(number) => to.extend(number.to_string().bytes()),
        Cell::Word(ref word) => to.extend(escape(word).bytes()),
    }
}

pub(super) fn delimited<W: Write>(separator: u8, to: W) -> csv::Writer<W> {
    csv::WriterBuilder::new().delimiter(separator).flexible(true).from_writer(to)
}

/// Writes one cell of a text table. `buffer` is scratch.
pub(super) fn write_cell(
    writer: &mut csv::Writer<impl Write>,
    cell: &Cell,
    decimal: char,
    buffer: &mut Vec<u8>,
) -> csv::Result<()> {
    buffer.clear();
    push_cell(buffer, cell, decimal);
    writer.write_field(buffer)
}

pub(crate) fn write_npy_header(to: &mut dyn Write, kind: &str, shape: &[usize]) -> io::Result<()> {
    let kind = kind.parse().map_err(io::Error::other)?;
    let shape: Vec<u64> = shape.iter().map(|&side| side as u64).collect();
    npyz::WriteOptions::new_header_only()
        .dtype(npyz::DType::new_scalar(kind))
        .shape(&shape)
        .writer(to)
        .write_header_only()
        .map(drop)
}

impl<'a> RowWriter<'a> {
    /// Starts a document. Nothing is written before the first table.
    pub fn new(format: Format, document: Document<'a>, to: &'a mut dyn Write) -> Self {
        Self {
            format,
            document,
            to,
            started: false,
            written: 0,
            buffer: Vec::new(),
            #[cfg(feature = "formats")]
            packed: None,
        }
    }

    /// Writes the next rows. Every table must have the columns of the first.
    pub fn write(&mut self, table: &Table) -> io::Result<()> {
        self.write_cells(table, (0..table.rows()).map(|row| table.cells(row).into_iter()))
    }

    /// Writes `rows` in place of the table's own. Sequences and NPY are always written from the table.
    pub(super) fn write_cells<'c>(
        &mut self,
        table: &Table,
        rows: impl Iterator<Item = impl Iterator<Item = Cell<'c>>>,
    ) -> io::Result<()> {
        self.buffer.clear();
        match self.format {
            Format::Delimited { separator, decimal } => self.push_delimited(table, rows, separator, decimal)?,
            Format::Svmlight { first_index } => self.push_svmlight(rows, first_index),
            Format::Fasta | Format::Stockholm | Format::Lines => self.push_sequences(table),
            Format::Npy => self.push_npy(table)?,
            Format::Json => self.push_json(table, rows)?,
            #[cfg(feature = "formats")]
            Format::Parquet | Format::Arrow | Format::Excel => self.push_packed(table, rows)?,
            #[cfg(not(feature = "formats"))]
            _ => return Err(io::Error::other(crate::read::packed::NEEDS_FEATURE)),
        }
        self.started = true;
        self.written += table.rows();
        self.to.write_all(&self.buffer)
    }

    /// Ends the document.
    pub fn finish(self) -> io::Result<()> {
        if self.format == Format::Json {
            self.to.write_all(b"]}\n")?;
        }
        if self.format == Format::Stockholm {
            self.to.write_all(b"//\n")?;
        }
        #[cfg(feature = "formats")]
        if let Some(packed) = self.packed {
            self.to.write_all(&packed.finish()?)?;
        }
        self.to.flush()
    }

    #[cfg(feature = "formats")]
    fn push_packed<'c>(
        &mut self,
        table: &Table,
        rows: impl Iterator<Item = impl Iterator<Item = Cell<'c>>>,
    ) -> io::Result<()> {
        let ids = self.document.ids;
        let name =
            |column: usize| table.names.as_ref().map_or_else(|| column.to_string(), |names| names[column].clone());
        let own = (0..table.columns()).map(|column| (name(column), table.words.contains_key(&column)));
        let columns = ids.iter().map(|ids| (ids.name.clone(), true)).chain(own);
        let packed = match &mut self.packed {
            Some(packed) => packed,
            None => self.packed.insert(PackedWriter::new(self.format, &self.document, columns.collect())?),
        };
        let named = |row: usize| ids.iter().map(move |ids| Cell::Word(ids.values[row].clone().into()));
        packed.write((self.written..).zip(rows).map(|(row, cells)| named(row).chain(cells).collect()))
    }

    fn push_delimited<'c>(
        &mut self,
        table: &Table,
        rows: impl Iterator<Item = impl Iterator<Item = Cell<'c>>>,
        separator: u8,
        decimal: char,
    ) -> io::Result<()> {
        let mut writer = delimited(separator, &mut self.buffer);
        let mut scratch = Vec::new();
        let ids = self.document.ids;
        if let Some(names) = table.names.as_ref().filter(|_| !self.started) {
            writer.write_record(ids.iter().map(|ids| &ids.name).chain(names).map(|name| escape(name).into_owned()))?;
        }
        for (row, mut cells) in (self.written..).zip(rows) {
            let mut write = |cell: Cell<'_>| write_cell(&mut writer, &cell, decimal, &mut scratch);
            ids.iter().try_for_each(|ids| write(Cell::Word(ids.values[row].as_str().into())))?;
            cells.try_for_each(write)?;
            writer.write_record(None::<&[u8]>)?;
        }
        writer.flush()
    }

    fn push_svmlight<'c>(&mut self, rows: impl Iterator<Item = impl Iterator<Item = Cell<'c>>>, first_index: u32) {
        for mut cells in rows {
            if let Some(Cell::Word(label)) = self.document.labelled.then(|| cells.next()).flatten() {
                self.buffer.extend(label.bytes());
            }
            for (index, cell) in (first_index..).zip(cells).filter(|(_, cell)| cell.to_f64() != 0.0) {
                self.buffer.extend(format!(" {index}:").bytes());
                push_cell(&mut self.buffer, if cell.to_f64().is_nan() { &Cell::Single(f32::NAN) } else { &cell }, '.');
            }
            self.buffer.push(b'\n');
        }
    }

    fn push_sequences(&mut self, table: &Table) {
        if self.format == Format::Stockholm && !self.started {
            self.buffer.extend(b"# STOCKHOLM 1.0\n");
        }
        let mut words = vec![&[][..]; table.columns()];
        table.words().for_each(|(column, own)| words[column] = own);
        let mut codes = vec![0.0; table.columns()];
        for (row, number) in (0..table.rows()).zip(self.written..) {
            let ids = self.document.ids.first();
            let name = || ids.map_or_else(|| format!("sample_{}", number + 1), |ids| ids.values[number].clone());
            match self.format {
                Format::Fasta => self.buffer.extend(format!(">{}\n", name()).bytes()),
                Format::Stockholm => self.buffer.extend(format!("{:24} ", name()).bytes()),
                _ => {}
            }
            table.read_row(row, &mut codes);
            for (words, &code) in words.iter().zip(&codes) {
                let letter = words.get(code as usize).filter(|_| code >= 0.0).map_or("?", String::as_str);
                self.buffer.extend_from_slice(letter.as_bytes());
            }
            self.buffer.push(b'\n');
        }
    }

    fn push_npy(&mut self, table: &Table) -> io::Result<()> {
        let Document { rows, flat, .. } = self.document;
        let mut words = table.words.values().flat_map(|words| words.iter());
        let integers = flat && !table.words.is_empty() && words.clone().all(|word| word.parse::<i64>().is_ok());
        if words.any(|word| plain_number(word).is_none()) {
            return Err(io::Error::other(WORDS_NEED_TEXT));
        }
        if !self.started {
            let kind = if integers {
                "<i8"
            } else if table.is_single() {
                "<f4"
            } else {
                "<f8"
            };
            write_npy_header(&mut self.buffer, kind, &[rows, table.columns()][..2 - usize::from(flat)])?;
        }
        if table.is_single() {
            self.buffer.extend_from_slice(bytemuck::cast_slice(&table.to_floats()));
            return Ok(());
        }
        for cell in (0..table.rows()).flat_map(|row| table.cells(row)) {
            self.buffer.extend(match cell {
                Cell::Word(word) if integers => word.parse::<i64>().unwrap_or(0).to_le_bytes(),
                Cell::Word(word) => plain_number(&word).unwrap_or(f64::NAN).to_le_bytes(),
                number => number.to_f64().to_le_bytes(),
            });
        }
        Ok(())
    }

    fn push_json<'c>(
        &mut self,
        table: &Table,
        rows: impl Iterator<Item = impl Iterator<Item = Cell<'c>>>,
    ) -> io::Result<()> {
        let Document { key, flat, ids, .. } = self.document;
        let to = &mut self.buffer;
        if !self.started {
            let ids: serde_json::Map<_, _> = ids.iter().map(|ids| (ids.name.clone(), json!(ids.values))).collect();
            let ids = (!ids.is_empty()).then(|| format!("\"ids\":{},", json!(ids)));
            let columns = table.names.as_ref().filter(|_| !flat).map(|names| format!("\"columns\":{},", json!(names)));
            write!(to, "{{{}{}{}:[", ids.unwrap_or_default(), columns.unwrap_or_default(), json!(key))?;
        }
        for (row, cells) in rows.enumerate() {
            to.extend((self.written + row > 0).then_some(b',').into_iter().chain((!flat).then_some(b'[')));
            for (column, cell) in cells.enumerate() {
                to.extend((column > 0).then_some(b','));
                match cell {
                    Cell::Word(word) => serde_json::to_writer(&mut *to, &word)?,
                    number if number.to_f64().is_finite() => push_cell(to, &number, '.'),
                    _ => to.extend(b"null"),
                }
            }
            to.extend((!flat).then_some(b']'));
        }
        Ok(())
    }
}

impl Table<'_> {
    /// Writes the table.
    pub fn write(&self, format: Format, to: &mut dyn Write) -> io::Result<()> {
        let mut writer = RowWriter::new(format, Document { key: "rows", rows: self.rows, ..Document::default() }, to);
        writer.write(self)?;
        writer.finish()
    }
}
