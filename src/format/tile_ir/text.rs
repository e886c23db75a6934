//! Splits the output of tileirdisasm into its functions and globals.

/// One top-level operation. Whatever is not a function counts as data, so nothing is dropped.
pub(crate) struct TileIrItem<'a> {
    /// The symbol, or the whole first line if the operation has none.
    pub name: &'a str,
    pub is_function: bool,
    pub text: &'a str,
    /// The index of its first line.
    pub line: usize,
}

/// Returns the items in order. Each starts in the first column, and what it holds is indented.
pub(crate) fn items(text: &str) -> Vec<TileIrItem<'_>> {
    let mut items: Vec<TileIrItem> = Vec::new();
    let mut start = 0;
    let mut end = 0;
    for (index, line) in text.split_inclusive('\n').enumerate() {
        end += line.len();
        if line.starts_with("//") || line.trim().is_empty() {
            continue;
        }
        match items.last_mut() {
            Some(item) if line.starts_with([' ', '}']) => item.text = &text[start..end],
            _ => {
                start = end - line.len();
                items.push(TileIrItem {
                    name: symbol_in(line).unwrap_or(line.trim()),
                    is_function: line.trim_end().ends_with('{'),
                    text: line,
                    line: index,
                });
            }
        }
    }
    items
}

impl TileIrItem<'_> {
    /// Returns the symbols that the item mentions, its own first.
    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        let marks = self.text.match_indices('@');
        marks.filter_map(|(at, _)| symbol_in(&self.text[at..]))
    }
}

/// Returns the name after the first `@`, which is in quotes if it has unusual characters.
fn symbol_in(text: &str) -> Option<&str> {
    let (_, rest) = text.split_once('@')?;
    if let Some(quoted) = rest.strip_prefix('"') {
        return quoted.split('"').next();
    }
    let is_outside = |letter: char| !letter.is_alphanumeric() && !"_$.-".contains(letter);
    rest.split(is_outside).next()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_line_but_a_comment_belongs_to_an_item() {
        let text = "// Producer: x\nglobal  @n alignment = 4 <i32: 5> : tile<1xi32>\n\
                    entry @\"a b\"() {\n  if %0 {\n    get_global @n\n  }\n}\nsomething new\n";
        let items = super::items(text);
        let found: Vec<_> = items.iter().map(|it| (it.name, it.is_function)).collect();
        assert_eq!(
            found,
            [("n", false), ("a b", true), ("something new", false)]
        );
        assert_eq!((items[1].line, items[1].text.lines().count()), (2, 5));
        assert_eq!(Vec::from_iter(items[1].symbols()), ["a b", "n"]);
    }
}
