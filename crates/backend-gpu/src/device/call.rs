//! The matrices and numbers of one dispatch, from which its kernel's declarations are also written.

use std::fmt::Write;

use super::matrix::{Contents, Matrix};

/// Every device takes this many words with a dispatch.
const MOST_WORDS: usize = 32;

/// A name in a kernel. A `#` in it stands for the number of a term.
#[derive(Clone, Copy)]
struct Name(&'static str, usize);

impl std::fmt::Display for Name {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0.replace('#', &self.1.to_string()))
    }
}

/// What a kernel finds under a name.
pub(super) enum Resource<'a> {
    Read(Option<&'a wgpu::Buffer>),
    Written(Option<&'a wgpu::Buffer>),
    Staged,
}

/// The arguments of a kernel. It sees matrices as arrays of quads, which are four adjacent values, or of single cells,
/// and numbers as fields of `arguments`.
#[derive(Default)]
pub(crate) struct Call<'a> {
    /// The number that `#` stands for in the names that follow.
    pub term: usize,
    resources: Vec<(Name, &'static str, Resource<'a>)>,
    fields: Vec<(Name, &'static str)>,
    pub(super) words: Vec<u32>,
    /// The words of `staged`, after the index of the word that says where they start.
    pub(super) staged: Option<(usize, &'a [usize])>,
}

fn forget_contents(matrix: Option<&mut Matrix>) -> Option<&Matrix> {
    let matrix = matrix?;
    matrix.contents = Contents::Numbers;
    Some(matrix)
}

impl<'a> Call<'a> {
    /// For a kernel whose result has this shape, as `arguments.rows` and `arguments.columns`.
    pub fn new((rows, columns): (usize, usize)) -> Self {
        let mut call =
            Self { fields: Vec::with_capacity(MOST_WORDS), words: Vec::with_capacity(MOST_WORDS), ..Self::default() };
        call.count("rows", rows).count("columns", columns);
        call
    }

    pub fn reads(&mut self, name: &'static str, matrix: impl Into<Option<&'a Matrix>>) -> &mut Self {
        self.read_as("vec4f", name, matrix.into())
    }

    pub fn reads_cells(&mut self, name: &'static str, matrix: impl Into<Option<&'a Matrix>>) -> &mut Self {
        self.read_as("f32", name, matrix.into())
    }

    pub fn table(&mut self, name: &'static str, table: &'a Matrix) -> &mut Self {
        self.read_as("u32", name, Some(table))
    }

    /// Gives the kernel a word for each quad of a matrix that has [`Contents::BitsWithBytes`].
    pub fn reads_bytes(&mut self, name: &'static str, matrix: &'a Matrix) -> &mut Self {
        self.resource("u32", name, Resource::Read(matrix.bytes.as_ref()))
    }

    /// Gives the kernel the quads of a matrix, and as `bytes` any room that it has for those.
    pub fn writes_with_bytes(&mut self, name: &'static str, matrix: Option<&'a mut Matrix>) -> &mut Self {
        let matrix = forget_contents(matrix);
        let bytes = matrix.and_then(|matrix| matrix.bytes.as_ref());
        self.flag("has_bytes", bytes.is_some()).resource("u32", "bytes", Resource::Written(bytes));
        self.resource("vec4f", name, Resource::Written(matrix.and_then(|matrix| matrix.buffer.as_ref())))
    }

    pub fn writes(&mut self, name: &'static str, matrix: impl Into<Option<&'a mut Matrix>>) -> &mut Self {
        self.write_as("vec4f", name, matrix.into())
    }

    pub fn writes_cells(&mut self, name: &'static str, matrix: impl Into<Option<&'a mut Matrix>>) -> &mut Self {
        self.write_as("f32", name, matrix.into())
    }

    /// Sends numbers that the kernel finds in `staged`, from `arguments.first_staged`.
    pub fn stages(&mut self, numbers: &'a [usize]) -> &mut Self {
        self.staged = Some((self.words.len(), numbers));
        self.word("first_staged", 0).resource("u32", "staged", Resource::Staged)
    }

    pub fn count(&mut self, name: &'static str, count: usize) -> &mut Self {
        self.word(name, count as u32)
    }

    pub fn flag(&mut self, name: &'static str, is_set: bool) -> &mut Self {
        self.word(name, is_set.into())
    }

    pub fn word(&mut self, name: &'static str, word: u32) -> &mut Self {
        self.field("u32", name, word)
    }

    pub fn number(&mut self, name: &'static str, number: f32) -> &mut Self {
        self.field("f32", name, number.to_bits())
    }

    fn field(&mut self, kind: &'static str, name: &'static str, word: u32) -> &mut Self {
        assert!(self.words.len() < MOST_WORDS, "a kernel has too many arguments");
        self.fields.push((Name(name, self.term), kind));
        self.words.push(word);
        self
    }

    fn read_as(&mut self, element: &'static str, name: &'static str, matrix: Option<&'a Matrix>) -> &mut Self {
        self.resource(element, name, Resource::Read(matrix.and_then(|matrix| matrix.buffer.as_ref())))
    }

    fn write_as(&mut self, element: &'static str, name: &'static str, matrix: Option<&'a mut Matrix>) -> &mut Self {
        self.resource(
            element,
            name,
            Resource::Written(forget_contents(matrix).and_then(|matrix| matrix.buffer.as_ref())),
        )
    }

    fn resource(&mut self, element: &'static str, name: &'static str, resource: Resource<'a>) -> &mut Self {
        self.resources.push((Name(name, self.term), element, resource));
        self
    }

    /// The resources, in the order of their bindings.
    pub(super) fn resources(&self) -> impl Iterator<Item = &Resource<'a>> {
        self.resources.iter().map(|(_, _, resource)| resource)
    }

    /// The WGSL that declares all of it.
    pub fn declarations(&self) -> String {
        let mut text = String::from("var<immediate> arguments: Arguments;\nstruct Arguments {\n");
        for (name, kind) in &self.fields {
            _ = writeln!(text, "    {name}: {kind},");
        }
        text += "}\n";
        for (binding, (name, element, resource)) in self.resources.iter().enumerate() {
            let access = if matches!(resource, Resource::Written(_)) { "read_write" } else { "read" };
            _ = writeln!(text, "@group(0) @binding({binding}) var<storage, {access}> {name}: array<{element}>;");
        }
        text
    }
}
