//! Parquet and Arrow IPC.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float32Array, Float64Array, Int64Array, RecordBatch, RecordBatchReader, StringArray,
};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_ipc::writer::FileWriter;
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::{MISSING, guarded};
use crate::Format;
use crate::cell::{Cell, widened};
use crate::error::Fault;
use crate::read::compression::check_growth;
use crate::read::packed::Unpacked;
use crate::storage::Buffer;
use crate::text::{escape, unescape};

/// Rows are turned into arrays so many cells at a time.
const CELLS_AT_ONCE: usize = 1 << 20;

struct Shared(Arc<Buffer>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// The schema, with the metadata that a Parquet file's reader leaves out, and the batches.
fn batches(buffer: &Arc<Buffer>) -> Result<(SchemaRef, Box<dyn RecordBatchReader>), Fault> {
    let bytes = bytes::Bytes::from_owner(Shared(Arc::clone(buffer)));
    let reader: Box<dyn RecordBatchReader> = match bytes[0] {
        b'P' => {
            let builder = ParquetRecordBatchReaderBuilder::try_new(bytes)?.with_batch_size(8192);
            return Ok((Arc::clone(builder.schema()), Box::new(builder.build()?)));
        }
        b'A' => Box::new(FileReader::try_new(Cursor::new(bytes), None)?),
        _ => Box::new(StreamReader::try_new(Cursor::new(bytes), None)?),
    };
    Ok((reader.schema(), reader))
}

/// The type that text is made from, and read as. Moments are in UTC there, so that no zone's rules are needed, and
/// durations are counts of their unit.
fn plain(kind: &DataType) -> DataType {
    match kind {
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some("+00:00".into())),
        DataType::Duration(_) => DataType::Int64,
        DataType::Dictionary(_, values) => plain(values),
        other => other.clone(),
    }
}

/// An array as another type, unless that would change or lose a value.
fn exactly_as(array: &ArrayRef, kind: &DataType) -> Option<ArrayRef> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let changed = cast_with_options(array, &plain(kind), &strict).ok()?;
    let is_cut = array.data_type().is_floating()
        && !kind.is_floating()
        && cast(&changed, array.data_type()).ok()? != Arc::clone(array);
    cast_with_options(&changed, kind, &strict).ok().filter(|_| !is_cut)
}

/// Visits the texts of each row of a batch.
fn for_each_row(batch: &RecordBatch, mut visit: impl FnMut(&[String]) -> Result<(), Fault>) -> Result<(), Fault> {
    let options = FormatOptions::new().with_null(MISSING);
    let arrays =
        batch.columns().iter().map(|array| cast(array, &plain(array.data_type()))).collect::<Result<Vec<_>, _>>()?;
    let formatters =
        arrays.iter().map(|array| ArrayFormatter::try_new(array, &options)).collect::<Result<Vec<_>, _>>()?;
    let mut texts = vec![String::new(); formatters.len()];
    (0..batch.num_rows()).try_for_each(|row| {
        for (text, formatter) in texts.iter_mut().zip(&formatters) {
            text.clear();
            formatter.value(row).write(text)?;
            if text.trim().is_empty() {
                MISSING.clone_into(text);
            }
        }
        visit(&texts)
    })
}

pub(crate) fn unpack(buffer: &Arc<Buffer>) -> Result<Unpacked, Fault> {
    let (schema, mut batches) = guarded(|| batches(buffer))?;
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(schema.fields().iter().map(|field| escape(field.name()).into_owned()))?;
    while let Some(batch) = guarded(|| Ok(batches.next().transpose()?))? {
        let write = |texts: &[String]| {
            texts.iter().try_for_each(|text| writer.write_field(&*escape(text)))?;
            Ok(writer.write_record(None::<&[u8]>)?)
        };
        guarded(|| for_each_row(&batch, write))?;
        check_growth(buffer.len() as u64, writer.get_ref().len() as u64)?;
    }
    let fields = schema.fields().iter();
    let categorical = fields.clone().filter(|field| matches!(field.data_type(), DataType::Dictionary(..)));
    Ok(Unpacked {
        text: String::from_utf8(writer.into_inner()?)?,
        types: fields.map(|field| (field.name().clone(), field.data_type().to_string())).collect(),
        categorical: categorical.map(|field| field.name().clone()).collect(),
        notes: Vec::new(),
    })
}

fn encode(format: Format, batch: &RecordBatch) -> Result<Vec<u8>, Fault> {
    if format == Format::Parquet {
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties))?;
        writer.write(batch)?;
        return Ok(writer.into_inner()?);
    }
    let mut writer = FileWriter::try_new(Vec::new(), &batch.schema())?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

/// An array in the type of an `old` one. The categories of a dictionary keep their order.
fn in_type_of(old: &ArrayRef, array: &ArrayRef) -> Option<ArrayRef> {
    let first = old.as_any_dictionary_opt().map_or_else(|| array.slice(0, 0), |old| Arc::clone(old.values()));
    let both = arrow_select::concat::concat(&[&first, array]).ok()?;
    Some(cast(&both, old.data_type()).ok()?.slice(first.len(), array.len()))
}

/// A file again, with the cells that are missing there taken from its `filled` text. All the others stay as they were.
pub(crate) fn refill(buffer: &Arc<Buffer>, filled: &[u8], format: Format) -> Result<Vec<u8>, Fault> {
    let mut records = csv::ReaderBuilder::new().flexible(true).from_reader(filled).into_records();
    let (schema, batches) = batches(buffer)?;
    let batch = arrow_select::concat::concat_batches(&schema, &batches.collect::<Result<Vec<_>, _>>()?)?;
    let mut fillings = vec![Vec::new(); batch.num_columns()];
    for_each_row(&batch, |texts| {
        let record = records.next().ok_or("the filled table has too few rows")??;
        for ((fillings, old), new) in fillings.iter_mut().zip(texts).zip(&record) {
            fillings.push((escape(old) != new).then(|| unescape(new).to_owned()));
        }
        Ok(())
    })?;
    let mut columns = Vec::new();
    for ((field, old), fillings) in schema.fields().iter().zip(batch.columns()).zip(fillings) {
        let is_filled = BooleanArray::from_iter(fillings.iter().map(Option::is_some));
        let texts: ArrayRef = Arc::new(StringArray::from(fillings));
        // A column keeps its type if that can hold its fillings.
        let kinds = [plain(old.data_type()), DataType::Float64, DataType::Utf8];
        let merge = |kind: &DataType| {
            let merged =
                arrow_select::zip::zip(&is_filled, &exactly_as(&texts, kind)?, &exactly_as(old, kind)?).ok()?;
            if *kind == kinds[0] { in_type_of(old, &merged) } else { Some(merged) }
        };
        let array = if is_filled.true_count() == 0 { Some(Arc::clone(old)) } else { kinds.iter().find_map(merge) };
        columns.push((field, array.ok_or_else(|| format!("the column `{}` cannot hold its fillings", field.name()))?));
    }
    let fields = columns.iter().map(|(field, array)| {
        // The Parquet writer lists categories as the rows bring them, which must not pass for their order.
        let is_ordered = format != Format::Parquet && field.dict_is_ordered() == Some(true);
        field.as_ref().clone().with_data_type(array.data_type().clone()).with_dict_is_ordered(is_ordered)
    });
    let schema = arrow_schema::Schema::new_with_metadata(Vec::from_iter(fields), schema.metadata().clone());
    encode(format, &RecordBatch::try_new(schema.into(), columns.into_iter().map(|(_, array)| array).collect())?)
}

/// Gathers rows of cells as arrays. Each column gets its type at the end, when all its cells are known.
pub(crate) struct ArrowWriter {
    format: Format,
    /// Each column's name, and whether it holds words.
    columns: Vec<(String, bool)>,
    /// The types that columns should have, by name.
    types: BTreeMap<String, String>,
    /// For each column, the arrays so far.
    pieces: Vec<Vec<ArrayRef>>,
}

/// The narrowest array that holds a column's cells.
fn array_of<'a>(cells: impl Iterator<Item = &'a Cell<'a>> + Clone, has_words: bool) -> ArrayRef {
    let present = || cells.clone().filter(|cell| **cell != Cell::Missing);
    let number = |cell: &Cell| match *cell {
        Cell::Missing => None,
        Cell::Single(number) => Some(widened(number)),
        _ => Some(cell.to_f64()),
    };
    let integer = |cell: &Cell| i64::try_from(cell.to_integer()?).ok();
    if has_words {
        let word = |cell: &Cell| {
            if let Cell::Word(word) = cell { Some(word.to_string()) } else { number(cell).map(|n| n.to_string()) }
        };
        Arc::new(StringArray::from_iter(cells.map(word)))
    } else if present().all(|cell| matches!(cell, Cell::Single(_))) {
        Arc::new(Float32Array::from_iter(cells.map(|cell| (*cell != Cell::Missing).then(|| cell.to_f64() as f32))))
    } else if present().any(|cell| matches!(cell, Cell::Integer(_))) && present().all(|cell| integer(cell).is_some()) {
        Arc::new(Int64Array::from_iter(cells.map(integer)))
    } else {
        Arc::new(Float64Array::from_iter(cells.map(number)))
    }
}

impl ArrowWriter {
    pub(crate) fn new(format: Format, columns: Vec<(String, bool)>, types: BTreeMap<String, String>) -> Self {
        Self { format, pieces: vec![Vec::new(); columns.len()], columns, types }
    }

    pub(crate) fn write<'a>(&mut self, mut rows: impl Iterator<Item = Vec<Cell<'a>>>) {
        loop {
            let piece = Vec::from_iter(rows.by_ref().take(CELLS_AT_ONCE.div_ceil(self.columns.len())));
            for (column, arrays) in
                self.pieces.iter_mut().enumerate().filter(|(_, arrays)| !piece.is_empty() || arrays.is_empty())
            {
                arrays.push(array_of(piece.iter().map(|row| &row[column]), self.columns[column].1));
            }
            if piece.is_empty() {
                return;
            }
        }
    }

    pub(crate) fn finish(self) -> Result<Vec<u8>, Fault> {
        let column = |((name, _), pieces): ((String, bool), Vec<ArrayRef>)| {
            let are_alike = pieces.iter().all(|piece| piece.data_type() == pieces[0].data_type());
            let kind = if are_alike { pieces[0].data_type() } else { &DataType::Float64 };
            let pieces = pieces.iter().map(|piece| cast(piece, kind)).collect::<Result<Vec<_>, _>>()?;
            let array = arrow_select::concat::concat(&Vec::from_iter(pieces.iter().map(AsRef::as_ref)))?;
            let wanted = self.types.get(&name).and_then(|kind| exactly_as(&array, &kind.parse().ok()?));
            Ok::<_, Fault>((name, wanted.unwrap_or(array)))
        };
        let columns = self.columns.into_iter().zip(self.pieces).map(column).collect::<Result<Vec<_>, _>>()?;
        encode(self.format, &RecordBatch::try_from_iter(columns)?)
    }
}
