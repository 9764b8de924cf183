//! Writes a file again with its missing cells filled, and every other cell as it was.

use std::fmt::Display;
use std::io::{self, Write};

use super::rows::{delimited, write_cell, write_npy_header};
use super::{Document, RowWriter, exact_npy};
use crate::cell::Cell;
use crate::read::contents;
use crate::read::delimited::row::Row;
use crate::read::source::{Contents, Source, TextTable};
use crate::read::svmlight::syntax;
use crate::text::quoted;
use crate::{Data, Format, Table};

impl Data<'_> {
    /// A copy with other features and labels of the same shape. It keeps the IDs, the origin and the source.
    pub fn refilled(&self, features: Table<'static>, labels: Option<crate::Labels>) -> Data<'static> {
        Data {
            labels,
            has_numeric_labels: self.has_numeric_labels,
            weights: self.weights.clone(),
            ids: self.ids.clone(),
            origin: self.origin.clone(),
            source: self.source.clone(),
            ..features.into()
        }
    }

    /// Writes the data. If its source was kept, only the cells that were missing there are written anew.
    pub fn write_filled(&self, format: Format, to: &mut dyn Write) -> io::Result<()> {
        let Some(source) = self.source.as_deref() else { return self.write_rows(None, format, to) };
        match (&source.contents, format) {
            (Contents::Delimited(table), Format::Delimited { separator, .. }) => {
                self.in_own_encoding(to, |to| self.patch_text(source, table, separator, to))
            }
            #[cfg(feature = "formats")]
            (Contents::Delimited(table), format)
                if format == Format::Excel || format.is_packed() && table.arrays.is_some() =>
            {
                let mut text = Vec::new();
                self.patch_text(source, table, b',', &mut text)?;
                let bytes = match table.arrays.as_ref().filter(|_| format != Format::Excel) {
                    Some(arrays) => crate::typed::arrow::refill(arrays, &text, format),
                    None => crate::typed::workbook::of_text(&text, table.decimal),
                };
                to.write_all(&bytes.map_err(io::Error::other)?).and_then(|()| to.flush())
            }
            (Contents::Alignment { text, holes }, format) if Some(format) == self.origin.format => {
                self.in_own_encoding(to, |to| self.patch_alignment(source, text, holes, to))
            }
            (Contents::Svmlight { text, first_index }, Format::Svmlight { first_index: wanted })
                if *first_index == wanted =>
            {
                self.in_own_encoding(to, |to| self.patch_svmlight(source, text, wanted, to))
            }
            _ => self.write_rows(Some(source), format, to),
        }
    }

    /// Writes the features and the label in another format than their file's.
    fn write_rows(&self, source: Option<&Source>, format: Format, to: &mut dyn Write) -> io::Result<()> {
        let table = self.joined();
        if let (Some(source), Format::Npy) = (source, format) {
            let (shape, wide) = match &source.contents {
                // The table then holds every cell as the file had it.
                Contents::Array(array) if array.element.fits_single() && table.is_single() => {
                    write_npy_header(to, "<f4", &array.shape)?;
                    return to.write_all(bytemuck::cast_slice(&table.to_floats())).and_then(|()| to.flush());
                }
                Contents::Array(array) => (array.shape.clone(), array.element.size > 4),
                _ => (vec![table.rows(), table.columns()], !table.is_single()),
            };
            return exact_npy::write(|| self.exact_rows(source, &table), &shape, wide, to);
        }
        let labelled = self.label_column().is_some();
        let document = Document { key: "rows", rows: table.rows(), labelled, ids: &self.ids, ..Document::default() };
        let mut writer = RowWriter::new(format, document, to);
        match source {
            Some(source) => writer.write_cells(&table, self.exact_rows(source, &table).map(Vec::into_iter))?,
            None => writer.write(&table)?,
        }
        writer.finish()
    }

    /// The rows of the `joined` table, with the cells that were present as their file had them.
    fn exact_rows<'a>(&self, source: &'a Source, joined: &'a Table) -> impl Iterator<Item = Vec<Cell<'a>>> {
        let label = self.label_column();
        source.originals().enumerate().map(move |(row, originals)| {
            let mut cells = joined.cells(row);
            let shifted = |(column, cell)| (column + usize::from(label.is_some_and(|label| label <= column)), cell);
            for (column, cell) in originals.features.into_iter().map(shifted).chain(label.zip(originals.label)) {
                cells[column] = cell;
            }
            cells
        })
    }

    /// Lets `write` give UTF-8, and passes it on in the encoding that was named for the file.
    fn in_own_encoding(
        &self,
        to: &mut dyn Write,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(name) = self.origin.encoding.as_deref() else { return write(to) };
        let mut bytes = Vec::new();
        write(&mut bytes)?;
        let text = str::from_utf8(&bytes).map_err(io::Error::other)?;
        match contents::encoding(Some(name)).map_err(io::Error::other)?.encode(text) {
            (_, _, true) => Err(io::Error::other(format!("a filled cell cannot be written in {}", quoted(name)))),
            (bytes, ..) => to.write_all(&bytes).and_then(|()| to.flush()),
        }
    }

    /// The label that a row was given, if it had none.
    fn filled_label(&self, source: &Source, row: usize) -> Option<&str> {
        let labels = self.labels.as_ref().filter(|_| !source.had_label(row))?;
        Some(&labels.classes()[labels.codes()[row]? as usize])
    }

    /// The column and the new value of each feature of a row that was missing and is no longer.
    fn fillings(&self, source: &Source, row: usize) -> Vec<(usize, Cell<'_>)> {
        let before = source.features.row(row);
        if !before.iter().any(|value| value.is_nan()) {
            return Vec::new();
        }
        let cells = self.features.cells(row).into_iter().enumerate();
        cells.filter(|(column, cell)| before[*column].is_nan() && *cell != Cell::Missing).collect()
    }

    /// With the same separator, rows that are complete are copied byte for byte.
    fn patch_text(&self, source: &Source, table: &TextTable, separator: u8, to: &mut dyn Write) -> io::Result<()> {
        let TextTable { text, sheet, decimal, .. } = table;
        let same_separator = separator == sheet.separator && sheet.attributes.is_none();
        let mut copied = if same_separator { 0 } else { sheet.start };
        if let Some(names) = sheet.names.as_ref().filter(|_| !same_separator) {
            let mut writer = delimited(separator, &mut *to);
            writer.write_record(names.iter().map(|name| crate::text::escape(name).into_owned()))?;
            writer.flush()?;
        }
        let mut rows = sheet.rows(text);
        let mut row = Row::default();
        let mut cell = Vec::new();
        for index in 0..self.features.rows() {
            rows.read(&mut row);
            let label = table.label.zip(self.filled_label(source, index).map(|label| Cell::Word(label.into())));
            let features = self.fillings(source, index).into_iter();
            let mut fillings: Vec<_> =
                features.map(|(column, value)| (table.features[column], value)).chain(label).collect();
            if same_separator && fillings.is_empty() {
                continue;
            }
            fillings.sort_by_key(|&(column, _)| column);
            let mut writer = delimited(separator, Vec::new());
            for (column, original) in row.record.iter().enumerate() {
                match fillings.binary_search_by_key(&column, |&(column, _)| column) {
                    Ok(at) => write_cell(&mut writer, &fillings[at].1, *decimal, &mut cell)?,
                    Err(_) => writer.write_field(original)?,
                }
            }
            writer.write_record(None::<&[u8]>)?;
            let line = writer.into_inner().map_err(io::Error::other)?;
            // A row's span takes in line ends on either side, which stay as they are.
            let span = &text[row.start..row.end];
            let start = row.end - span.trim_start_matches(['\r', '\n']).len();
            to.write_all(if same_separator { &text.as_bytes()[copied..start] } else { &[] })?;
            to.write_all(&line[..line.len() - usize::from(same_separator)])?;
            copied = row.start + span.trim_end_matches(['\r', '\n']).len();
        }
        to.write_all(if same_separator { &text.as_bytes()[copied..] } else { &[] })?;
        to.flush()
    }

    fn patch_alignment(&self, source: &Source, text: &str, holes: &[usize], to: &mut dyn Write) -> io::Result<()> {
        let mut bytes = text.as_bytes().to_vec();
        let fillings = (0..self.features.rows()).flat_map(|row| self.fillings(source, row));
        for (&hole, (_, filling)) in holes.iter().zip(fillings) {
            if let Cell::Word(letter) = filling {
                bytes[hole] = letter.bytes().next().unwrap_or(bytes[hole]);
            }
        }
        to.write_all(&bytes).and_then(|()| to.flush())
    }

    fn patch_svmlight(&self, source: &Source, text: &str, first_index: u32, to: &mut dyn Write) -> io::Result<()> {
        let mut copied = 0;
        let mut replace = |old: &str, new: &dyn Display| {
            let span = text.substr_range(old).expect("it is a part of the text");
            write!(to, "{}{new}", &text[std::mem::replace(&mut copied, span.end)..span.start])
        };
        for (row, (_, line)) in syntax::lines(text).enumerate() {
            let (label, pairs) = syntax::tokens(line);
            match (label, self.filled_label(source, row)) {
                (Some(mark), Some(label)) => replace(mark, &label)?,
                (None, Some(label)) => replace(&line[..0], &format!("{label} "))?,
                (_, None) => {}
            }
            let fillings = self.fillings(source, row);
            for (column, mark) in pairs.filter_map(|pair| syntax::column_and_value(pair, first_index)) {
                match fillings.binary_search_by_key(&column, |&(column, _)| column).map(|at| &fillings[at].1) {
                    Ok(Cell::Single(number)) => replace(mark, number)?,
                    Ok(Cell::Double(number)) => replace(mark, number)?,
                    _ => {}
                }
            }
        }
        to.write_all(&text.as_bytes()[copied..])?;
        to.flush()
    }
}
