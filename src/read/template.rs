//! Makes a template readable as the file that it will become, without moving any byte.
//!
//! An expression becomes a placeholder of the same length. Whatever a condition or loop governs is
//! left out, since it may not be there.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::form::without_template_ending;
use crate::files::{File, Place};

/// The text of one file, ready to parse.
pub struct Text<'a> {
    pub path: &'a Arc<str>,
    pub text: Cow<'a, str>,
    /// It is a template, so what fails to parse may be fine once rendered.
    pub templated: bool,
    /// Rendering may add lines.
    pub conditional: bool,
}

impl<'a> Text<'a> {
    /// None if the file is not UTF-8.
    pub fn of(file: File<'a>) -> Option<Self> {
        static TAGS: LazyLock<Regex> = LazyLock::new(|| {
            let terraform = r#"\$\{[^{}\n]*[ "(\[][^{}\n]*\}|%\{[~ ]*(if|for|else|endif|endfor)\b[^{}]*\}"#;
            Regex::new(&format!(r"(?s)\{{\{{.*?\}}\}}|\{{%.*?%\}}|\{{#.*?#\}}|<%.*?%>|{terraform}"))
                .expect("the pattern is valid")
        });
        let original = file.text()?;
        let named_so = without_template_ending(file.path).len() < file.path.len();
        let mut masker = Masker { original, masked: None, conditional: false };
        let (mut depth, mut block_start) = (0_usize, 0);
        for tag in TAGS
            .find_iter(original)
            .filter(|tag| !in_comment(original, tag.start()) || role(tag.as_str()) != Role::Value)
        {
            match (role(tag.as_str()), depth) {
                (Role::Open, 0) => (depth, block_start) = (1, tag.start()),
                (Role::Open, _) => depth += 1,
                (Role::Close, 1) => {
                    depth = 0;
                    masker.mask(block_start..tag.end(), true);
                }
                (Role::Close, 2..) => depth -= 1,
                (role, 0) => masker.mask(tag.range(), role != Role::Value),
                _ => {}
            }
        }
        if depth > 0 {
            masker.mask(block_start..original.len(), true);
        }
        let templated = named_so || masker.masked.is_some();
        let masked = masker.masked.and_then(|bytes| String::from_utf8(bytes).ok());
        let text = masked.map_or(Cow::Borrowed(original), Cow::Owned);
        Some(Self { path: file.path, text, templated, conditional: masker.conditional })
    }

    pub fn place(&self, span: Range<usize>) -> Place {
        Place { path: self.path.clone(), span }
    }

    /// The first line that is neither blank nor a comment.
    pub fn first_line(&self) -> Place {
        let found = self.lines().find(|(_, line)| !line.trim().is_empty() && !line.starts_with('#'));
        self.place(found.map_or(0..0, |(start, line)| start..start + line.len()))
    }

    /// Each line with its offset, without its ending or a byte order mark.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        let body = self.text.strip_prefix('\u{feff}').unwrap_or(&self.text);
        let mut next = self.text.len() - body.len();
        body.split_inclusive('\n').map(move |line| {
            let start = next;
            next += line.len();
            (start, line.trim_end_matches(['\n', '\r']))
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Value,
    Open,
    Close,
    Statement,
}

fn role(tag: &str) -> Role {
    let inside = tag.get(2..).unwrap_or_default().trim_start_matches(['-', '+', '~', ' ']);
    let keyword = inside.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
    let is_value = tag.starts_with("${") || tag.starts_with("<%=");
    match keyword {
        _ if is_value => Role::Value,
        "if" | "for" | "range" | "with" | "define" | "macro" | "unless" => Role::Open,
        _ if tag.starts_with("<%") && (inside.contains(" do ") || inside.contains(" do|")) => Role::Open,
        "end" | "endif" | "endfor" | "endwith" | "endmacro" => Role::Close,
        _ if tag.starts_with("{{") => Role::Value,
        _ => Role::Statement,
    }
}

fn line_start(text: &str, at: usize) -> usize {
    // Nothing here cares about the start of a line that long, and looking further would be quadratic.
    let near = at.saturating_sub(4096);
    memchr::memrchr(b'\n', &text.as_bytes()[near..at])
        .map_or(if near == 0 { 0 } else { at }, |end| near + end + 1)
}

fn in_comment(text: &str, at: usize) -> bool {
    text[line_start(text, at)..at].trim_start().starts_with('#')
}

struct Masker<'a> {
    original: &'a str,
    masked: Option<Vec<u8>>,
    conditional: bool,
}

impl Masker<'_> {
    fn mask(&mut self, span: Range<usize>, is_control: bool) {
        let before = &self.original[line_start(self.original, span.start)..span.start];
        let after = self.original[span.end..].trim_start_matches([' ', '\t', '\r']);
        let alone = before.trim().is_empty() && (after.is_empty() || after.starts_with('\n'));
        self.conditional |= alone || is_control;
        let bytes = &mut self.masked.get_or_insert_with(|| self.original.as_bytes().to_vec())[span];
        // Whole lines become a comment, which every form skips, even inside a continued line.
        bytes.fill(if alone { b'#' } else { b'X' });
        if let (false, [a, b, _, .., y, z]) = (alone, bytes) {
            [*a, *b, *y, *z] = [b'_'; 4];
        }
    }
}
