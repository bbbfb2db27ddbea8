//! The bundled solvers, unpacked and reached through the plugin ABI.

use tribunal_host::Plugin;
use tribunal_ir::solver::Solvers;

fn bundled(name: &str) -> impl Solvers + Sync {
    let bundle = tribunal_bundle::unpack().unwrap();
    let mut plugins = bundle.plugins.iter().map(|path| Plugin::load(path).unwrap());
    plugins.find(|plugin| plugin.description().name() == name).unwrap().into_solvers().unwrap()
}

tribunal_conformance::suite!(z3, super::bundled("z3"));
tribunal_conformance::suite!(cvc5, super::bundled("cvc5"));
