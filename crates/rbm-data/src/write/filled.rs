//! Writes a file again with its missing cells filled, and every other cell as it was.

use std::io::{self, Write};

use super::rows::{delimited, push_number, write_cell, write_npy_header};
use super::{Document, Format, RowWriter};
use crate::read::delimited::sheet::Row;
use crate::read::{Array, Source, delimited, svmlight};
use crate::text::is_missing;
use crate::{Data, Value};

impl Data<'_> {
    /// The same file with other features and labels, of the same shape.
    pub fn refilled(&self, features: crate::Table<'static>, labels: Option<crate::Labels>) -> Data<'static> {
        let (ids, origin, source) = (self.ids.clone(), self.origin.clone(), self.source.clone());
        Data { labels, ids, origin, source, ..features.into() }
    }

    /// Writes the data. If its source was kept, only the cells that were missing there are written anew.
    pub fn write_filled(&self, format: Format, to: &mut dyn Write) -> io::Result<()> {
        match (self.source.as_deref(), format, self.origin.format) {
            (
                Some(Source::Delimited(source)),
                Format::Delimited { separator, .. },
                Some(Format::Delimited { decimal, .. }),
            ) => self.patch_text(source, separator, decimal, to),
            (Some(Source::Array(array)), Format::Npy | Format::Delimited { .. }, _)
                if array.element.size > 4 || format == Format::Npy =>
            {
                self.patch_array(array, format, to)
            }
            (Some(Source::Fasta(text)), Format::Fasta, _) => self.patch_fasta(text, to),
            (Some(Source::Svmlight(text)), Format::Svmlight { first_index }, _) => {
                self.patch_svmlight(text, first_index, to)
            }
            _ => {
                let labelled = self.labels.is_some() && self.origin.label.is_some();
                let document =
                    Document { key: "rows", rows: self.features.rows(), flat: false, labelled, ids: &self.ids };
                let mut writer = RowWriter::new(format, document, to);
                writer.write(&self.joined())?;
                writer.finish()
            }
        }
    }

    /// With the same separator, rows that are complete are copied byte for byte.
    fn patch_text(
        &self,
        source: &delimited::Source,
        separator: u8,
        decimal: char,
        to: &mut dyn Write,
    ) -> io::Result<()> {
        let (text, same_separator) = (&source.text, separator == source.sheet.separator);
        let mut copied = if same_separator { 0 } else { source.sheet.start };
        if let Some(names) = source.sheet.names.as_ref().filter(|_| !same_separator) {
            let mut writer = delimited(separator, &mut *to);
            writer.write_record(names.iter().map(|name| crate::text::escape(name).into_owned()))?;
            writer.flush()?;
        }
        let (mut rows, mut row, mut cell) = (source.sheet.rows(text), Row::default(), Vec::new());
        for index in 0..self.features.rows() {
            rows.read(&mut row);
            let label = self
                .labels
                .as_ref()
                .and_then(|labels| Some(Value::Word(&labels.classes()[labels.codes()[index]? as usize])));
            let label = self.origin.label.as_ref().map(|place| place.position).zip(label);
            let mut fillings: Vec<_> =
                source.features.iter().copied().zip(self.features.values(index)).chain(label).collect();
            fillings.retain(|&(column, value)| {
                value != Value::Missing && is_missing(row.record.get(column).unwrap_or_default().trim())
            });
            if same_separator && fillings.is_empty() {
                continue;
            }
            fillings.sort_by_key(|&(column, _)| column);
            let mut writer = delimited(separator, Vec::new());
            for (column, original) in row.record.iter().enumerate() {
                match fillings.binary_search_by_key(&column, |&(column, _)| column) {
                    Ok(at) => write_cell(&mut writer, fillings[at].1, decimal, &mut cell)?,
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

    fn patch_fasta(&self, text: &str, to: &mut dyn Write) -> io::Result<()> {
        let (mut rows, mut letters) = (0..self.features.rows(), Vec::new().into_iter());
        for line in text.split_inclusive(['\n', '\r']) {
            let mut bytes = line.as_bytes().to_vec();
            if line.trim_start().starts_with('>') {
                letters = rows.next().map_or(Vec::new(), |row| self.features.values(row)).into_iter();
            } else {
                for (byte, filling) in bytes.iter_mut().filter(|byte| !byte.is_ascii_whitespace()).zip(letters.by_ref())
                {
                    if let (b'?', Value::Word(letter)) = (*byte, filling) {
                        *byte = letter.bytes().next().unwrap_or(b'?');
                    }
                }
            }
            to.write_all(&bytes)?;
        }
        to.flush()
    }

    fn patch_svmlight(&self, text: &str, first_index: u32, to: &mut dyn Write) -> io::Result<()> {
        let mut copied = 0;
        for (row, (_, line)) in svmlight::lines(text).enumerate() {
            for token in svmlight::tokens(line).1 {
                let gap = svmlight::pair(token).filter(|(_, value)| value.is_nan()).map(|(index, _)| index);
                let filling =
                    |index: u64| self.features.row(row).get(index.checked_sub(first_index.into())? as usize).copied();
                if let Some((index, filling)) = gap.zip(gap.and_then(filling)) {
                    let start = token.as_ptr() as usize - text.as_ptr() as usize;
                    write!(to, "{}{index}:{filling}", &text[copied..start])?;
                    copied = start + token.len();
                }
            }
        }
        to.write_all(&text.as_bytes()[copied..])?;
        to.flush()
    }

    /// Keeps the array's shape, and its precision.
    fn patch_array(&self, array: &Array, format: Format, to: &mut dyn Write) -> io::Result<()> {
        let double =
            array.element.size > 4 || array.values().any(|value| !value.is_nan() && f64::from(value as f32) != value);
        if format == Format::Npy {
            write_npy_header(to, if double { "<f8" } else { "<f4" }, &array.shape)?;
        }
        let (mut originals, mut line) = (array.values(), Vec::new());
        for row in 0..self.features.rows() {
            line.clear();
            for (filling, original) in self.features.row(row).into_iter().zip(originals.by_ref()) {
                // Through text, so that 5.48 does not become 5.480000019.
                let value = if original.is_nan() { filling.to_string().parse().unwrap_or(f64::NAN) } else { original };
                match format {
                    Format::Delimited { separator, decimal } => {
                        line.extend((!line.is_empty()).then_some(separator));
                        push_number(&mut line, value, decimal);
                    }
                    _ if double => line.extend(value.to_le_bytes()),
                    _ => line.extend((value as f32).to_le_bytes()),
                }
            }
            line.extend((format != Format::Npy).then_some(b'\n'));
            to.write_all(&line)?;
        }
        to.flush()
    }
}
