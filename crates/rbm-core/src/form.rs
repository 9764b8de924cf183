/// A backend's own form of a matrix `M`, such as weights in panels or states with an index.
///
/// Every matrix is a form of itself, so a simple backend needs no other.
pub trait Form<M>: From<M> + Send + Sync {
    /// The values as a plain matrix.
    fn plain(&self) -> &M;

    /// The values as a plain matrix, for writing. Whatever was derived from them is out of date afterwards.
    fn plain_mut(&mut self) -> &mut M;

    /// Zeros of some shape. A form that can do without the `plain` matrix of them need not ask for it.
    fn zeros(_rows: usize, _columns: usize, plain: impl FnOnce() -> M) -> Self {
        plain().into()
    }
}

impl<M: Send + Sync> Form<M> for M {
    fn plain(&self) -> &M {
        self
    }

    fn plain_mut(&mut self) -> &mut M {
        self
    }
}
