//! Short labels that distinguish the instances of one template.

use crate::model::name;
use crate::source::split_list;

/// The common part of the instances' names, and the distinct arguments of each instance.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct InstanceLabels {
    /// The common name, with a dot for each argument that differs: `gemm<float, ·, 8>`.
    pub shared: String,
    pub distinct: Vec<String>,
}

/// Splits a name into the text before `<`, the template arguments, and the text after `>`.
fn split_template(text: &str) -> Option<(&str, Vec<&str>, &str)> {
    let open = text.find('<')?;
    let close = text.rfind('>').filter(|&close| close > open)?;
    let arguments = split_list(&text[open + 1..close]).collect();
    Some((&text[..open], arguments, &text[close + 1..]))
}

/// Removes casts and namespaces: `(unsigned int)8` becomes `8`, and `a::b::Sum<a::T>` becomes
/// `Sum<T>`.
fn simplify(argument: &str) -> String {
    name::without_namespaces(&name::without_casts(argument))
}

/// Returns the common pattern of `texts`, and adds the arguments that differ to `distinct`. It
/// recurses into template arguments while all texts have the same shape.
fn common_pattern(texts: &[&str], distinct: &mut [Vec<String>]) -> String {
    if texts.iter().all(|text| *text == texts[0]) {
        return simplify(texts[0]);
    }
    let shapes: Option<Vec<_>> = texts.iter().map(|text| split_template(text)).collect();
    let same_shape = shapes.filter(|all| {
        all.iter().all(|(head, list, tail)| {
            (*head, list.len(), *tail) == (all[0].0, all[0].1.len(), all[0].2)
        })
    });
    let Some(all) = same_shape else {
        for (distinct, text) in distinct.iter_mut().zip(texts) {
            distinct.push(simplify(text));
        }
        return "·".to_owned();
    };
    let mut arguments = Vec::new();
    for index in 0..all[0].1.len() {
        let column: Vec<_> = all.iter().map(|(_, list, _)| list[index]).collect();
        arguments.push(common_pattern(&column, distinct));
    }
    format!(
        "{}<{}>{}",
        simplify(all[0].0),
        arguments.join(", "),
        all[0].2
    )
}

/// Labels `symbols`, which are the mangled names of one template's instances.
pub(super) fn labels(symbols: &[&str]) -> InstanceLabels {
    let names = symbols.iter().copied().map(name::without_parameters);
    let names: Vec<_> = names.collect();
    let texts: Vec<_> = names.iter().map(String::as_str).collect();
    let mut distinct = vec![Vec::new(); symbols.len()];
    let mut shared = common_pattern(&texts, &mut distinct);
    if shared == "·" {
        // The instances have parameter packs of different lengths.
        shared = format!("{}<·>", name::identifier(symbols[0]));
        for (distinct, text) in distinct.iter_mut().zip(&texts) {
            let arguments = split_template(text)
                .into_iter()
                .flat_map(|(_, list, _)| list);
            *distinct = arguments.map(simplify).collect();
        }
    }
    for (index, distinct) in distinct.iter_mut().enumerate() {
        let is_overload = names.iter().filter(|name| **name == names[index]).count() > 1;
        if is_overload {
            let parameters = name::parameter_types(symbols[index]).join(", ");
            distinct.push(format!("({})", simplify(&parameters)));
        }
    }
    let distinct = distinct.iter().map(|list| list.join(", ")).collect();
    InstanceLabels { shared, distinct }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_differs_is_in_a_label() {
        let found = labels(&["_Z4gemmIfLj64ELi8EEvPT_", "_Z4gemmIfLj128ELi8EEvPT_"]);
        assert_eq!(found.shared, "gemm<float, ·, 8>");
        assert_eq!(found.distinct, ["64", "128"]);

        let nested = labels(&["_Z1kIN2ns3SumIfEELb1EEvv", "_Z1kIN2ns3SumIdEELb0EEvv"]);
        assert_eq!(nested.shared, "k<Sum<·>, ·>");
        assert_eq!(nested.distinct, ["float, true", "double, false"]);

        assert_eq!(
            labels(&["_Z1kPf", "_Z1kPi"]).distinct,
            ["(float*)", "(int*)"]
        );
    }
}
