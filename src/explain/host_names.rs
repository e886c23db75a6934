//! Compares a host symbol that is missing with the symbols that are defined, to find a near miss.

use crate::model::{name, text};

/// This note marks an error whose names no built file has, so that sources are searched next.
pub(crate) const NO_DEFINITION_NOTE: &str =
    "no other object or library that was searched has a definition";

const SPELLED_OUT_STRING: &str =
    "std::basic_string<char, std::char_traits<char>, std::allocator<char>>";
const NAME_WIDTH: usize = 140;

/// Why a definition does not resolve a reference. The most certain cause comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NameDifference {
    /// The two sides were compiled with different values of `_GLIBCXX_USE_CXX11_ABI`.
    StringAbi { reference_is_old: bool },
    /// One side is `extern "C"`, and the other is not.
    Linkage { reference_is_c: bool },
    /// The qualified names are equal, and the parameters or qualifiers are not.
    Signature,
}

/// A missing symbol, prepared for comparison with many definitions.
pub(crate) struct WantedName<'a> {
    symbol: &'a str,
    readable: String,
    qualified: String,
    /// Every near miss contains this word, so that most definitions need no demangling.
    keyword: String,
}

impl<'a> WantedName<'a> {
    pub fn new(symbol: &'a str) -> Self {
        let qualified = without_abi(&name::without_parameters(symbol));
        let family = name::family(&qualified);
        let words = family.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let mut words = words.chain(qualified.split([':', '(', ')', '<']).rev());
        let keyword = words.find(|word| !word.is_empty() && symbol.contains(word));
        Self {
            symbol,
            readable: without_abi(&name::demangle(symbol)),
            keyword: keyword.unwrap_or_default().to_owned(),
            qualified,
        }
    }

    /// Returns `None` for the same symbol, and for an unrelated one.
    pub fn difference_from(&self, defined: &str) -> Option<NameDifference> {
        if defined == self.symbol || !defined.contains(&self.keyword) {
            return None;
        }
        let reference_is_old = !self.symbol.contains("cxx11");
        if reference_is_old == defined.contains("cxx11")
            && without_abi(&name::demangle(defined)) == self.readable
        {
            return Some(NameDifference::StringAbi { reference_is_old });
        }
        let qualified = without_abi(&name::without_parameters(defined));
        let reference_is_c = !name::is_mangled(self.symbol);
        if reference_is_c == name::is_mangled(defined) {
            let is_same = qualified == self.qualified;
            return is_same.then_some(NameDifference::Linkage { reference_is_c });
        }
        // Free operators share their names with countless unrelated functions.
        let is_free_operator = qualified
            .trim_start_matches("std::")
            .starts_with("operator");
        let is_overload = qualified == self.qualified
            && !is_free_operator
            && without_abi(&name::demangle(defined)) != self.readable;
        is_overload.then_some(NameDifference::Signature)
    }

    /// Picks the most certain near miss. `T` is whatever says where a definition is.
    pub fn nearest<'b, T>(
        &self,
        definitions: impl IntoIterator<Item = (T, &'b str)>,
    ) -> Option<(T, &'b str, NameDifference)> {
        let near = definitions
            .into_iter()
            .filter_map(|(owner, defined)| Some((owner, defined, self.difference_from(defined)?)));
        near.min_by_key(|&(_, defined, difference)| {
            let pairs = defined.bytes().zip(self.symbol.bytes());
            let common_start = pairs.take_while(|(ours, theirs)| ours == theirs).count();
            (difference, std::cmp::Reverse(common_start))
        })
    }
}

/// Demangles a symbol for a message, with `std::string` as it is written in a source.
pub(crate) fn readable_host_name(symbol: &str) -> String {
    name::shorten(&without_abi(&name::demangle(symbol)), NAME_WIDTH)
}

/// Lists a few symbols in readable form, and counts the rest.
pub(crate) fn readable_host_names(symbols: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let symbols = symbols.into_iter();
    text::list(symbols.map(|it| readable_host_name(it.as_ref())), 3)
}

/// Removes all that distinguishes libstdc++'s two ABIs in a demangled name.
fn without_abi(readable: &str) -> String {
    readable
        .replace("[abi:cxx11]", "")
        .replace("__cxx11::", "")
        .replace(" >", ">")
        .replace(SPELLED_OUT_STRING, "std::string")
}

#[cfg(test)]
mod tests {
    use super::NameDifference::*;
    use super::*;

    #[test]
    fn names_the_difference() {
        let check = |wanted, defined| WantedName::new(wanted).difference_from(defined);
        let abi = |reference_is_old| Some(StringAbi { reference_is_old });
        let new_string = "_Z3addRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
        assert_eq!(check("_Z3addRKSs", new_string), abi(true));
        assert_eq!(check("_ZN1R4nameB5cxx11Ei", "_ZN1R4nameEi"), abi(false));
        let new_list = "_Z3sumNSt7__cxx114listIiSaIiEEE";
        assert_eq!(check(new_list, "_Z3sumSt4listIiSaIiEE"), abi(false));
        assert_eq!(check("_Z5labelB5cxx11", "label"), abi(false));
        assert_eq!(check("_ZN4core3setEi", "_ZN4core3setEa"), Some(Signature));
        let linkage = |reference_is_c| Some(Linkage { reference_is_c });
        assert_eq!(check("run", "_Z3runPf"), linkage(true));
        assert_eq!(check("_Z3runPf", "run"), linkage(false));
        assert_eq!(check("_ZN4core3setEi", "_ZN5other3setEi"), None);
        assert_eq!(check("_ZN4core3setEi", "set"), None);
        assert_eq!(readable_host_name(new_string), "add(std::string const&)");
    }
}
