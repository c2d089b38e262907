//! `include`: finds the files that make up a spec.

use toml::de::DeValue;

use super::source::{Part, SpecText, invalid};
use super::tree::{At, Key, Kind};
use super::{MAX_BYTES, ReadFile};
use crate::base::{File, Finding, Place, paths, toml_size};

const MAX_FILES: usize = 1000;

pub const INCLUDE: Key =
    Key::new("include", Kind::TEXTS).about("More files of this spec, relative to the one that names them.");

/// The files that could be read, and the errors after which the spec cannot be judged.
pub fn gather(file: File<'_>, read_file: ReadFile<'_>) -> (SpecText, Vec<Finding>) {
    let mut gathering =
        Gathering { read_file, source: SpecText::default(), named_at: Vec::new(), errors: Vec::new() };
    let start = file.place(0..0);
    match file.text() {
        _ if file.bytes.len() > MAX_BYTES => gathering.errors.push(too_large(&start)),
        None => gathering.errors.push(invalid(&start, "the spec is not UTF-8 text", "save it as UTF-8")),
        Some(text) => {
            gathering.source.push(file.path.clone(), "", text.to_owned());
            gathering.named_at.push(None);
            gathering.follow_all();
        }
    }
    (gathering.source, gathering.errors)
}

struct Gathering<'a> {
    read_file: ReadFile<'a>,
    source: SpecText,
    /// For each part but the first: the part that includes it, and where.
    named_at: Vec<Option<(usize, Place)>>,
    errors: Vec<Finding>,
}

impl Gathering<'_> {
    fn follow_all(&mut self) {
        let mut index = 0;
        while let Some(part) = self.source.parts().get(index).filter(|_| self.errors.is_empty()) {
            match named_in(part, index == 0) {
                Ok(names) => {
                    for name in names {
                        self.follow(index, &name);
                    }
                }
                Err(error) => self.errors.push(*error),
            }
            index += 1;
        }
        if self.errors.is_empty() {
            self.errors.extend(self.source.check_size().err().map(|error| *error));
        }
    }

    fn follow(&mut self, from: usize, At { value: name, place }: &At<String>) {
        let parts = self.source.parts();
        if parts.len() > MAX_FILES || self.source.len() > MAX_BYTES + parts.len() {
            return;
        }
        let (path, shown) = (parts[from].beside(name), parts[from].shown(name));
        if let Some(earlier) = parts.iter().position(|part| paths::join("", &part.path) == shown) {
            self.errors.push(self.repeated(from, earlier, place));
            return;
        }
        match (self.read_file)(&path) {
            Ok(text) => {
                self.source.push(shown.into(), paths::folder(&path), text);
                self.named_at.push(Some((from, place.clone())));
                let count = self.named_at.len();
                if count > MAX_FILES {
                    let message = format!("the spec has more files than the limit of {MAX_FILES}");
                    self.errors.push(invalid(place, message, "put more in each file"));
                } else if self.source.len() > MAX_BYTES + count {
                    self.errors.push(too_large(place));
                }
            }
            Err(error) => {
                let help = "give the path of a TOML file, relative to this one; patterns are not expanded";
                self.errors.push(invalid(place, format!("cannot read {shown}: {error}"), help));
            }
        }
    }

    fn repeated(&self, from: usize, earlier: usize, place: &Place) -> Finding {
        let path = &self.source.parts()[earlier].path;
        let mut includers = std::iter::successors(Some(from), |part| Some(self.named_at[*part].as_ref()?.0));
        let how = if includers.any(|part| part == earlier) { "includes itself" } else { "is included twice" };
        let finding =
            invalid(place, format!("{path} {how}"), "name each file once, and never the spec's own");
        self.named_at[earlier]
            .iter()
            .fold(finding, |finding, (_, first)| finding.at(first, "first included here"))
    }
}

/// The paths in a part's `include`.
fn named_in(part: &Part, is_spec: bool) -> Result<Vec<At<String>>, Box<Finding>> {
    // Most specs are one file, and need not be parsed twice. `check_size` reports one that is too large.
    let may_include = part.text.contains(INCLUDE.name) || part.text.contains('\\');
    if (is_spec && !may_include) || toml_size::CLUSTER.check(&part.text).is_err() {
        return Ok(Vec::new());
    }
    let table = part.table()?;
    let refuse = |span, message: String, help| Err(Box::new(invalid(&part.place(span), message, help)));
    let Some(value) = table.get(INCLUDE.name) else { return Ok(Vec::new()) };
    let items = value.get_ref().as_array().map_or_else(|| vec![value], |items| items.iter().collect());
    let name = |item: &toml::Spanned<DeValue<'_>>| match item.get_ref().as_str() {
        Some(name) if !name.contains(char::is_control) => {
            Ok(At { value: name.to_owned(), place: part.place(item.span()) })
        }
        Some(_) => refuse(item.span(), "this path holds a control character".into(), "remove it"),
        None => {
            let message = format!("`include` must be text, but is of type {}", item.get_ref().type_str());
            refuse(item.span(), message, "write `include = [\"hosts.toml\"]`")
        }
    };
    items.into_iter().take(MAX_FILES).map(name).collect()
}

fn too_large(place: &Place) -> Finding {
    let message = format!("the spec is larger than the limit of {} MiB", MAX_BYTES >> 20);
    invalid(place, message, "check that this is the right file")
}
