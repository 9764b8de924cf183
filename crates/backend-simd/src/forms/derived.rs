//! Values that follow from each panel of some weights, made when they are first asked for.

use std::sync::{Mutex, OnceLock, PoisonError};

#[derive(Debug)]
pub(crate) struct Derived<T>(OnceLock<Vec<Slot<T>>>);

#[derive(Debug)]
struct Slot<T> {
    values: OnceLock<Vec<T>>,
    /// The allocation from before the weights changed. Reusing it spares the system from clearing fresh pages.
    room: Mutex<Vec<T>>,
}

impl<T> Derived<T> {
    pub(crate) fn new() -> Self {
        Self(OnceLock::new())
    }

    /// The values of one of so many panels. `make` writes them over any old ones.
    pub(crate) fn get(&self, [panel, count]: [usize; 2], make: impl FnOnce(&mut Vec<T>)) -> &[T] {
        let empty = |_| Slot { values: OnceLock::new(), room: Mutex::default() };
        let slot = &self.0.get_or_init(|| (0..count).map(empty).collect())[panel];
        slot.values.get_or_init(|| {
            let mut values = std::mem::take(&mut *slot.room.lock().unwrap_or_else(PoisonError::into_inner));
            make(&mut values);
            values
        })
    }

    /// Notes that the weights have changed.
    pub(crate) fn discard(&mut self) {
        for slot in self.0.get_mut().into_iter().flatten() {
            if let Some(values) = slot.values.take() {
                slot.room = values.into();
            }
        }
    }
}
