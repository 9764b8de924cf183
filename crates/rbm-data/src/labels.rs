use std::collections::HashMap;
use std::fmt::Display;
use std::hash::BuildHasher;

use crate::text::plain_number;

/// The class of each row, in the user's own words or numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labels {
    classes: Vec<String>,
    codes: Vec<Option<u32>>,
}

impl Labels {
    /// A label for every row.
    pub fn new<T: Display>(labels: impl IntoIterator<Item = T>) -> Self {
        Self::partial(labels.into_iter().map(Some))
    }

    /// Labels for some rows, and `None` for the others.
    pub fn partial<T: Display>(labels: impl IntoIterator<Item = Option<T>>) -> Self {
        let mut interner = Interner::default();
        labels.into_iter().for_each(|label| interner.push(label.map(|label| label.to_string()).as_deref()));
        interner.finish().sorted()
    }

    fn sorted(self) -> Self {
        let mut classes: Vec<_> =
            self.classes.iter().map(|name| (plain_number(name).unwrap_or(f64::INFINITY), name)).collect();
        classes.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)));
        self.in_terms_of(&classes.into_iter().map(|(_, name)| name.clone()).collect::<Vec<_>>())
    }

    /// Replaces each class by its entry in `renamed`, which has one label, or none, for each class.
    pub(crate) fn regrouped(&self, renamed: Self) -> Self {
        Self {
            codes: self.codes.iter().map(|code| renamed.codes[(*code)? as usize]).collect(),
            classes: renamed.classes,
        }
    }

    /// Labels given as indices into `classes`.
    ///
    /// # Panics
    /// If a code is past the end of `classes`.
    pub fn from_codes(classes: Vec<String>, codes: Vec<Option<u32>>) -> Self {
        assert!(codes.iter().flatten().all(|&code| (code as usize) < classes.len()), "a label has no class");
        Self { classes, codes }
    }

    /// The distinct labels: numbers by value, then words.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Each row's index into [`Self::classes`].
    pub fn codes(&self) -> &[Option<u32>] {
        &self.codes
    }

    /// Each row's label.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        self.codes.iter().map(|code| code.map(|code| self.classes[code as usize].as_str()))
    }

    /// The labels of the given rows.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self { classes: self.classes.clone(), codes: rows.iter().map(|&row| self.codes[row]).collect() }
    }

    /// A copy whose list of classes starts with `known`. Any other classes follow.
    pub fn in_terms_of(&self, known: &[String]) -> Self {
        let places: HashMap<&String, usize> = known.iter().zip(0..).collect();
        let mut classes = known.to_vec();
        let mut place = |name: &String| {
            places.get(name).copied().unwrap_or_else(|| {
                classes.push(name.clone());
                classes.len() - 1
            })
        };
        let renumbered: Vec<u32> = self.classes.iter().map(|name| place(name) as u32).collect();
        Self { classes, codes: self.codes.iter().map(|code| code.map(|code| renumbered[code as usize])).collect() }
    }
}

/// After this many labels that all differ, the rest probably do too.
const PROBABLY_IDS: usize = 1024;

/// Gathers labels one at a time, with their classes in order of appearance.
#[derive(Default)]
pub(crate) struct Interner {
    seen: foldhash::HashMap<String, u32>,
    codes: Vec<Option<u32>>,
    /// Labels that were not looked up, since a map of millions of IDs is far slower than a list.
    deferred: Vec<Option<String>>,
}

impl Interner {
    pub(crate) fn push(&mut self, label: Option<&str>) {
        match (self.seen.len(), self.codes.len()) {
            (PROBABLY_IDS, PROBABLY_IDS) => self.deferred.push(label.map(str::to_owned)),
            _ => self.look_up(label),
        }
    }

    fn look_up(&mut self, label: Option<&str>) {
        let next = self.seen.len() as u32;
        self.codes.push(label.map(|label| {
            self.seen.get(label).copied().unwrap_or_else(|| *self.seen.entry(label.to_owned()).or_insert(next))
        }));
    }

    pub(crate) fn finish(mut self) -> Labels {
        let mut deferred = std::mem::take(&mut self.deferred);
        let mut hashes: Vec<u64> =
            self.seen.keys().chain(deferred.iter().flatten()).map(|label| self.seen.hasher().hash_one(label)).collect();
        hashes.sort_unstable();
        if deferred.contains(&None) || !hashes.is_sorted_by(|a, b| a < b) {
            deferred.drain(..).for_each(|label| self.look_up(label.as_deref()));
        }
        let mut classes = vec![String::new(); self.seen.len()];
        self.seen.into_iter().for_each(|(name, code)| classes[code as usize] = name);
        self.codes.extend((classes.len() as u32..).take(deferred.len()).map(Some));
        classes.extend(deferred.into_iter().flatten());
        Labels { classes, codes: self.codes }
    }
}
