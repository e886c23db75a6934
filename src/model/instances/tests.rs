use super::*;

fn fit_all(names: &InstanceNames, all: &[&str], width: usize) -> Vec<String> {
    all.iter().map(|one| names.fit(one, width)).collect()
}

fn group(all: &[&str]) -> GroupLabels {
    let names = InstanceNames::new(all.iter().copied());
    let labels: Vec<_> = all.iter().map(|one| names.label(one)).collect();
    InstanceLabel::group(&labels, 28)
}

#[test]
fn a_group_shows_only_what_differs() {
    let found = group(&[
        "gemm<float, (unsigned int)64, 8>(float*)",
        "gemm<float, (unsigned int)128, 8>(float*)",
    ]);
    assert_eq!(found.heading, "gemm<float, ·, 8>");
    assert_eq!(found.arguments, ["64", "128"]);

    let nested = group(&[
        "k<ns::Sum<float>, true>(float*)",
        "k<ns::Sum<double>, false>(double*)",
    ]);
    assert_eq!(nested.heading, "k<Sum<·>, ·>");
    assert_eq!(nested.arguments, ["float, true", "double, false"]);

    let overloads = group(&["k(float*)", "k(int*)"]);
    assert_eq!(overloads.arguments, ["(float*)", "(int*)"]);
    let namespaces = group(&["k<a::T>()", "k<b::T>()"]);
    assert_eq!(namespaces.arguments, ["a::T", "b::T"]);
}

#[test]
fn parameters_are_named_at_any_depth_and_give_way_to_the_room() {
    let all = [
        "fa::forward<Traits<64, 128, Base<128> >, true, false>(Params)",
        "fa::forward<Traits<64, 32, Base<32> >, false, true>(Params)",
    ];
    let mut parameters = TemplateParameters::default();
    let list = |names: &str| names.split(' ').map(str::to_owned).collect();
    parameters.add("forward", list("T Is_causal Is_local"), false, true);
    parameters.add("Traits", list("kHead kBlockM Parent"), false, true);
    let names = InstanceNames::new(all).with_parameters(Arc::new(parameters));
    let first = |width| names.fit(all[0], width);
    assert_eq!(
        first(80),
        "fa::forward<kBlockM=128, Is_causal=true, Is_local=false>"
    );
    assert_eq!(first(28), "forward<BlockM=128, causal>");
    assert_eq!(first(19), "forward<BlockM=128>");
    assert_eq!(first(usize::MAX), all[0]);
}

#[test]
fn a_narrow_row_drops_the_names_before_the_values() {
    let fit = |width| fit_arguments("Rows=128, Depth=16", 2, width);
    assert_eq!(
        [17, 16, 5].map(fit),
        ["Rows=128,Depth=16", "128,16", "1… #2"]
    );
}

#[test]
fn labels_differ_and_fit_at_every_width() {
    let mut all = Vec::new();
    for functor in ["add", "add_relu", "größe"] {
        for lambda in [1, 2, 12] {
            for pack in ["int", "int*", "int, int", "(a::Mode<int>::E)-1"] {
                for last in ["float*", "Pair<int, int>"] {
                    all.push(format!(
                        "at::(anonymous namespace)::elementwise_kernel<4, at::{functor}(at::Iterator&)\
                         ::{{lambda()#{lambda}}}::operator()() const, Pack<{pack}> >({last})"
                    ));
                }
            }
        }
    }
    let all: Vec<_> = all.iter().map(String::as_str).collect();
    let names = InstanceNames::new(all.iter().copied());
    for width in 8..200 {
        let labels = fit_all(&names, &all, width);
        assert!(labels.iter().all(|label| text::width(label) <= width));
        assert!(labels.iter().all(|label| !label.contains(")-1")));
        let distinct: HashSet<_> = labels.iter().collect();
        assert_eq!(distinct.len(), all.len(), "{width}: {labels:#?}");
    }
}
