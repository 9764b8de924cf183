use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use rbm_core::kernels::Kernels;
use rbm_core::{Cpu, Dataset};

use crate::cell::{Cell, widened};
use crate::storage::{Csr, Storage};
use crate::survey::Survey;
use crate::text::quoted;
use crate::{Error, Labels, MAX_COLUMNS, MOST_ORDINAL_COLUMNS};

/// Unless the user says so, a column has no more categories than this, or than half its rows.
pub(crate) const FEW_CATEGORIES: usize = 30;

/// Single precision holds every whole number up to this.
pub(crate) const LARGEST_SINGLE_INTEGER: f64 = (1 << 24) as f64;

/// The contents of a cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// It is empty.
    Missing,
    /// A number.
    Number(f32),
    /// Text.
    Word(&'a str),
}

/// Rows of numbers and words, in the user's own units. It owns its values or borrows them.
#[derive(Clone, Debug)]
pub struct Table<'a> {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// NaN is a missing cell. A word is stored as its index into its column's list in `words`.
    storage: Storage<'a>,
    pub(crate) words: BTreeMap<usize, Arc<[String]>>,
    /// The columns of words that are categories, whatever they look like.
    pub(crate) declared: BTreeSet<usize>,
    /// The columns that have more digits than `storage` keeps.
    pub(crate) doubles: BTreeMap<usize, Arc<[f64]>>,
    survey: OnceLock<Survey>,
    /// The names of the columns, if they have any.
    pub names: Option<Vec<String>>,
    /// The height and width of a row, if it is an image.
    pub image: Option<[usize; 2]>,
    /// What messages call the table, such as its file's name.
    pub source: String,
}

impl PartialEq for Table<'_> {
    /// Whether the cells and the names are the same, however they are stored.
    fn eq(&self, other: &Self) -> bool {
        (self.rows, self.columns, &self.names) == (other.rows, other.columns, &other.names)
            && (0..self.rows).all(|row| self.values(row) == other.values(row))
    }
}

impl<'a> Table<'a> {
    /// A table of floats, row after row. NaN marks a missing cell.
    pub fn from_floats(values: impl Into<Cow<'a, [f32]>>, columns: usize) -> Result<Self, Error> {
        let values = values.into();
        Ok(Self::new(whole_rows(values.len(), columns)?, columns, Storage::Floats(values)))
    }

    /// A table of numbers of double precision, row after row. Ordinal units keep all their digits.
    pub fn from_doubles(values: &[f64], columns: usize) -> Result<Table<'static>, Error> {
        let table = Table::from_floats(Vec::from_iter(values.iter().map(|&value| value as f32)), columns)?;
        Ok(table.with_doubles(|row, column| values[row * columns + column]))
    }

    /// Keeps the exact `value` of each row and column where single precision loses digits, unless the table is too wide
    /// for ordinal units.
    pub(crate) fn with_doubles(mut self, value: impl Fn(usize, usize) -> f64) -> Self {
        let is_kept = |value: f64| value as f32 as f64 == value || !value.is_finite() || widened(value as f32) == value;
        for column in (0..self.columns).filter(|_| self.columns <= MOST_ORDINAL_COLUMNS) {
            let values = (0..self.rows).map(|row| value(row, column));
            if !values
                .clone()
                .all(|value| is_kept(value) && (value.abs() < LARGEST_SINGLE_INTEGER || !value.is_finite()))
            {
                self.doubles.insert(column, values.collect());
            }
        }
        self
    }

    /// A table of bytes, row after row.
    pub fn from_bytes(values: impl Into<Cow<'a, [u8]>>, columns: usize) -> Result<Self, Error> {
        let values = values.into();
        Ok(Self::new(whole_rows(values.len(), columns)?, columns, Storage::Bytes(values)))
    }

    /// A sparse table, from the (row, column, value) of each cell that is not zero.
    pub fn from_entries(
        rows: usize,
        columns: usize,
        entries: impl Iterator<Item = (usize, u32, f32)> + Clone,
    ) -> Result<Self, Error> {
        whole_rows(0, columns)?;
        match entries.clone().find(|&(row, column, _)| row >= rows || column as usize >= columns) {
            Some((row, column, _)) => {
                Err(Error(format!("the entry at [{row}, {column}] lies outside the shape [{rows}, {columns}]")))
            }
            None => Ok(Self::new(rows, columns, Storage::Sparse(Csr::from_entries(rows, entries).into()))),
        }
    }

    /// A table of one column of words.
    pub fn from_labels(labels: &Labels) -> Self {
        let codes = labels.codes().iter().map(|code| code.map_or(f32::NAN, |code| code as f32)).collect();
        Self::new(labels.codes().len(), 1, Storage::Floats(codes)).with_words(0, labels.classes())
    }

    pub(crate) fn new(rows: usize, columns: usize, storage: Storage<'a>) -> Self {
        Self {
            rows,
            columns,
            storage,
            words: BTreeMap::new(),
            declared: BTreeSet::new(),
            doubles: BTreeMap::new(),
            survey: OnceLock::new(),
            names: None,
            image: None,
            source: "the data".into(),
        }
    }

    /// Makes a column's numbers stand for these words, counted from 0. Any other number is a missing cell.
    pub fn with_words(mut self, column: usize, words: impl Into<Arc<[String]>>) -> Self {
        self.words.insert(column, words.into());
        self
    }

    /// [`Self::with_words`], for words that are categories even if they look like dates or free text.
    pub fn with_categories(mut self, column: usize, words: impl Into<Arc<[String]>>) -> Self {
        self.declared.insert(column);
        self.with_words(column, words)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The numbers of one row, with NaN for a missing cell. A word counts as its place in its column's list.
    pub fn row(&self, row: usize) -> Vec<f32> {
        let mut values = vec![0.0; self.columns];
        self.read_row(row, &mut values);
        values
    }

    /// The cells of one row.
    pub fn values(&self, row: usize) -> Vec<Value<'_>> {
        self.row(row).into_iter().enumerate().map(|(column, stored)| self.value(column, stored)).collect()
    }

    /// Whether its cells are all numbers that single precision holds.
    pub(crate) fn is_single(&self) -> bool {
        self.words.is_empty() && self.doubles.is_empty()
    }

    /// The cells of one row, with all their digits.
    pub(crate) fn cells(&self, row: usize) -> Vec<Cell<'_>> {
        let mut cells: Vec<Cell> = self.values(row).into_iter().map(Cell::from).collect();
        for (&column, values) in self.doubles.iter().filter(|(_, values)| !values[row].is_nan()) {
            cells[column] = Cell::Double(values[row]);
        }
        cells
    }

    /// The numbers of one column, with all their digits. A word counts as its place in its column's list.
    pub fn numbers(&self, column: usize) -> Vec<f64> {
        if let Some(values) = self.doubles.get(&column) {
            return values.to_vec();
        }
        if let Storage::Floats(values) = &self.storage {
            return values.iter().skip(column).step_by(self.columns).map(|&value| value.into()).collect();
        }
        let data = self.dataset();
        let (first, count) = if data.has_separate_columns() { (column, 1) } else { (0, self.columns) };
        let mut values = vec![0.0; count];
        let kernels = Kernels::widest();
        let number = |row| {
            data.expand_from(kernels, row, first, &mut values);
            f64::from(values[column - first])
        };
        (0..self.rows).map(number).collect()
    }

    /// Each column that has more digits than single precision keeps, with its numbers.
    pub fn doubles(&self) -> impl Iterator<Item = (usize, &[f64])> {
        self.doubles.iter().map(|(&column, values)| (column, &values[..]))
    }

    /// Every number, row after row, as [`Self::row`] gives them.
    pub fn to_floats(&self) -> Cow<'_, [f32]> {
        if let Storage::Floats(values) = &self.storage {
            return Cow::Borrowed(values);
        }
        let mut values = rbm_core::pages::defaults(self.rows * self.columns);
        values.chunks_exact_mut(self.columns).enumerate().for_each(|(row, values)| self.read_row(row, values));
        values.into()
    }

    /// Every number, row after row. Nothing is copied if the table owns floats.
    pub fn into_floats(self) -> Vec<f32> {
        match self.storage {
            Storage::Floats(values) => values.into_owned(),
            _ => self.to_floats().into_owned(),
        }
    }

    /// Each column of words, with the words that its numbers stand for.
    pub fn words(&self) -> impl Iterator<Item = (usize, &[String])> {
        self.words.iter().map(|(&column, words)| (column, &words[..]))
    }

    /// A copy of the given rows.
    pub fn select(&self, rows: &[usize]) -> Table<'static> {
        let storage = match &self.storage {
            Storage::Sparse(csr) => {
                let entries = rows
                    .iter()
                    .enumerate()
                    .flat_map(|(to, &row)| csr.row(row).map(move |(column, value)| (to, column, value)));
                Storage::Sparse(Csr::from_entries(rows.len(), entries).into())
            }
            _ => self.copy(rows.iter().copied(), |values, copy| copy.extend(values)),
        };
        let doubles = self.doubles().map(|(column, values)| (column, rows.iter().map(|&row| values[row]).collect()));
        Table { doubles: doubles.collect(), ..self.with_storage(rows.len(), storage) }
    }

    /// A copy with `change` applied to every number, or `None` if the zeros of a sparse table would change.
    pub(crate) fn map(&self, change: impl Fn(f32) -> f32) -> Option<Table<'static>> {
        let change_all = |values: &mut [f32]| values.iter_mut().for_each(|value| *value = change(*value));
        let storage = match &self.storage {
            Storage::Sparse(_) if change(0.0) != 0.0 => return None,
            Storage::Sparse(csr) => {
                let mut csr = Csr::clone(csr);
                change_all(&mut csr.values);
                Storage::Sparse(csr.into())
            }
            _ => self.copy(0..self.rows, |values, copy| {
                change_all(values);
                copy.extend(values);
            }),
        };
        let changed =
            |&value: &f64| Some(change(value as f32)).filter(|&new| new != value as f32).map_or(value, f64::from);
        let doubles = self.doubles().map(|(column, values)| (column, values.iter().map(changed).collect()));
        Some(Table { doubles: doubles.collect(), ..self.with_storage(self.rows, storage) })
    }

    /// A table with this one's column names, words and image shape, and the values in `storage`.
    pub(crate) fn with_storage<'b>(&self, rows: usize, storage: Storage<'b>) -> Table<'b> {
        Table {
            words: self.words.clone(),
            declared: self.declared.clone(),
            names: self.names.clone(),
            image: self.image,
            source: self.source.clone(),
            ..Table::new(rows, self.columns, storage)
        }
    }

    /// New storage, to which `write` adds what it makes of each row.
    pub(crate) fn copy(
        &self,
        rows: impl Iterator<Item = usize>,
        mut write: impl FnMut(&mut [f32], &mut Storage),
    ) -> Storage<'static> {
        let mut copy = Storage::growing();
        let mut values = vec![0.0; self.columns];
        for row in rows {
            self.read_row(row, &mut values);
            write(&mut values, &mut copy);
        }
        copy
    }

    pub(crate) fn read_row(&self, row: usize, values: &mut [f32]) {
        self.dataset().expand(Kernels::widest(), row, values);
    }

    pub(crate) fn value(&self, column: usize, stored: f32) -> Value<'_> {
        match self.words.get(&column) {
            _ if stored.is_nan() => Value::Missing,
            Some(words) => {
                words.get(stored as usize).filter(|_| stored >= 0.0).map_or(Value::Missing, |word| Value::Word(word))
            }
            None => Value::Number(stored),
        }
    }

    /// Visits the (row, column, number) of each cell that is not zero.
    pub(crate) fn for_each_nonzero(&self, visit: impl FnMut(usize, usize, f32)) {
        self.storage.for_each_nonzero(self.rows, self.columns, visit);
    }

    /// Finds the range of the values and the missing cells now, on these threads. Otherwise the table's first use does
    /// so on one thread.
    pub fn prepare(&self, cpu: &Cpu) {
        self.survey.get_or_init(|| Survey::new(&self.storage, self.rows, self.columns, cpu));
    }

    pub(crate) fn survey(&self) -> &Survey {
        self.survey.get_or_init(|| Survey::new(&self.storage, self.rows, self.columns, &Cpu::new(1)))
    }

    /// The values as they are stored.
    pub(crate) fn dataset(&self) -> Dataset<'_> {
        self.storage.dataset(self.rows, self.columns)
    }

    /// What a message calls a column.
    pub(crate) fn column_name(&self, column: usize) -> String {
        column_name(self.names.as_deref(), column)
    }

    pub(crate) fn fault(&self, cause: impl Display) -> Error {
        Error::about(&self.source, cause)
    }
}

/// Whether so many `different` texts in so many `filled` cells are too many to be categories.
pub(crate) fn are_free_text(different: usize, filled: usize) -> bool {
    different > FEW_CATEGORIES.max(filled / 2)
}

pub(crate) fn column_name(names: Option<&[String]>, column: usize) -> String {
    let name = names.and_then(|names| names.get(column)).filter(|name| !name.is_empty());
    name.map_or_else(|| format!("column {}", column + 1), |name| format!("column {}", quoted(name)))
}

pub(crate) fn whole_rows(length: usize, columns: usize) -> Result<usize, Error> {
    match columns {
        _ if columns > MAX_COLUMNS => {
            Err(Error(format!("there are {columns} columns, and the limit is {MAX_COLUMNS}")))
        }
        _ if columns == 0 || !length.is_multiple_of(columns) => {
            Err(Error(format!("{length} values do not make rows of {columns} columns")))
        }
        _ => Ok(length / columns),
    }
}
