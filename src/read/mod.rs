//! One module per file form.
