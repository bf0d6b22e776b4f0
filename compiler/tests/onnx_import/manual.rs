//! The manual agrees with the compiler.

use haltere_compiler::operators;

use crate::cases::in_project;
use crate::graph::Graph;

fn page(name: &str) -> String {
    std::fs::read_to_string(in_project("docs").join(name)).unwrap()
}

#[test]
fn the_operator_table_is_current() {
    let row = |(family, names): (&str, Vec<&str>)| format!("| {family} | {} |\n", names.join(", "));
    let table: String = operators().map(row).collect();
    assert!(page("onnx.md").contains(&table), "docs/onnx.md should hold:\n{table}");
}

#[test]
fn the_example_specs_compile() {
    let page = page("spec.md");
    let specs: Vec<_> =
        page.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    // The inputs and outputs of the network that each is written for.
    let networks = [(3, 1), (18, 2), (9, 2), (4, 3)];
    assert_eq!(specs.len(), networks.len());
    for (spec, (inputs, outputs)) in specs.into_iter().zip(networks) {
        let graph = Graph::new("y = MatMul x w", "y")
            .input("x", &[1, inputs])
            .weights("w", &[inputs, outputs]);
        assert_ne!(graph.runner(spec).image().mapping(), haltere_runtime::Mapping::Raw);
    }
}
