//! What plugins and evidence files of earlier releases rely on, against the samples in
//! `tests/stored`. Add to those. A change that needs one altered breaks what people already have.

use std::fmt::Write;

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use tribunal_ir::cover::Elements;
use tribunal_ir::evidence::{Evidence, Inference};
use tribunal_ir::lemmas::Lemmas;
use tribunal_ir::solver::Answer;
use tribunal_ir::wire::V1;
use tribunal_ir::{
    Action, Claim, EventKind, Feature, LocationKind, LtlNode, ModalNode, Op, Reach, Scope, Sort, Value, wire,
};
use tribunal_passes::Pass;
use tribunal_plugin::Unknown;
use tribunal_plugin::abi::{Plugin_Prefix, PluginRef};
use tribunal_plugin::export::abi_stable::StableAbi;
use tribunal_plugin::export::abi_stable::abi_stability::PrefixStableAbi;
use tribunal_plugin::export::abi_stable::library::{RootModule, lib_header_from_path};
use tribunal_plugin::export::abi_stable::type_layout::TypeLayout;
use tribunal_plugin::protocol::{Call, Description, Reply, Request, Response, SolverCommand, SolverResponse};

use crate::plugin_support::{built, source};
use crate::support::{Sandbox, repository};

/// The bytes of the value that the JSON spells out by name. They must decode to it again.
fn encoded<T: Serialize + DeserializeOwned>(json: &str) -> String {
    let bytes = wire::encode(&serde_json::from_str::<T>(json).unwrap_or_else(|error| panic!("{error}: {json}")));
    let decoded = serde_json::to_value(wire::decode::<T>(&bytes).unwrap()).unwrap();
    assert_eq!(decoded, serde_json::from_str::<Json>(json).unwrap());
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A request whose task has one of everything, and so is no valid one.
#[derive(Serialize, serde::Deserialize)]
enum Unvalidated {
    Decide(
        #[serde(serialize_with = "wire::Encode::write", deserialize_with = "wire::Decode::read")] tribunal_ir::Task,
        tribunal_plugin::protocol::Session,
    ),
}

#[test]
fn payloads_keep_their_bytes() {
    let mut changed = String::new();
    for (number, line) in (1..).zip(source("tests/stored/payloads.tsv").lines()) {
        let (kind, json, stored) = line.split('\t').collect_tuple().unwrap();
        let bytes = match kind {
            "Description" => encoded::<Result<Description, String>>(json),
            "Request" if json.starts_with(r#"{"Decide""#) => encoded::<Unvalidated>(json),
            "Request" => encoded::<Request>(json),
            "Response" => encoded::<Response>(json),
            "Call" => encoded::<Call>(json),
            "Reply" => encoded::<Reply>(json),
            "Claim" => encoded::<V1<Claim>>(json),
            "Commands" => encoded::<Vec<SolverCommand>>(json),
            "Features" => encoded::<Vec<Feature>>(json),
            "Ops" => encoded::<V1<Vec<Op>>>(json),
            "Passes" => encoded::<Vec<Pass>>(json),
            "Sorts" => encoded::<V1<Vec<Sort>>>(json),
            "Values" => encoded::<V1<Vec<Value>>>(json),
            other => panic!("no payload is called {other}"),
        };
        if bytes != stored {
            writeln!(changed, "line {number} is now {bytes}").unwrap();
        }
    }
    assert!(changed.is_empty(), "{changed}");
}

/// Serde lists an enum's variants when it meets one that it does not know, here `?`.
fn variants<T: DeserializeOwned>(json: &str) -> Vec<String> {
    let complaint = serde_json::from_str::<T>(json).err().unwrap().to_string();
    assert!(complaint.starts_with("unknown variant"), "{complaint}");
    complaint.split('`').skip(3).step_by(2).map(String::from).collect()
}

#[test]
fn every_variant_has_a_sample() {
    macro_rules! variants_of {
        ($($kind:ty)*) => { [$(variants::<$kind>(r#""?""#)),*] };
    }
    let public = variants_of! {
        Description Request Response Call Reply SolverCommand SolverResponse Unknown Feature Pass V1<Answer>
        V1<Claim> V1<LtlNode> V1<ModalNode> V1<Reach> V1<EventKind> V1<LocationKind> V1<Action> V1<Scope> V1<Op>
        V1<Evidence> V1<Elements> V1<Inference>
    };
    let inner = [
        variants::<V1<Sort>>(r#"["?"]"#),
        variants::<V1<Value>>(r#"["?"]"#),
        variants::<V1<Value>>(r#"[{"Int": "?"}]"#),
        variants::<Lemmas>(r#"{"formulas": [["?", 0]]}"#),
    ];
    let samples = source("tests/stored/payloads.tsv");
    for variant in public.iter().chain(&inner).flatten() {
        assert!(samples.contains(&format!("\"{variant}\"")), "add a line with {variant} to tests/stored/payloads.tsv");
    }
}

/// All that abi_stable compares when it loads a plugin, which includes each type's crate and version.
fn describe(layout: &'static TypeLayout, seen: &mut Vec<String>) {
    let (package, version) = layout.package_and_version();
    let version = version.to_string().split('.').take(2).join(".");
    let fields = layout.get_fields().into_iter().flatten().collect_vec();
    let functions = fields.iter().flat_map(|field| field.function_range().iter()).collect_vec();
    let mut text = format!("{} of {package} {version}, {} bytes\n", layout.full_type(), layout.size());
    text.extend(fields.iter().map(|field| format!("    {}: {}\n", field.name(), field.full_type())));
    text.extend(functions.iter().map(|function| {
        let mut parameters = function.param_type_layouts.iter().map(|get| get().full_type());
        let result = function.return_type_layout().map(|get| get().full_type());
        format!("    {} is fn({}) -> {}\n", function.name, parameters.join(", "), result.iter().format(""))
    }));
    if package != "std" && !seen.contains(&text) {
        seen.push(text);
        let passed = functions.iter().flat_map(|function| {
            function.param_type_layouts.iter().map(|get| get()).chain(function.return_type_layout().map(|get| get()))
        });
        fields.iter().map(|field| field.layout()).chain(passed).for_each(|layout| describe(layout, seen));
    }
}

#[test]
fn the_abi_keeps_its_layout() {
    let header = lib_header_from_path(built("example_search").as_ref()).unwrap();
    let mut parts = vec![format!("{} {}\n", PluginRef::NAME, header.version_strings())];
    describe(PluginRef::LAYOUT, &mut parts);
    describe(<Plugin_Prefix as PrefixStableAbi>::LAYOUT, &mut parts);
    assert!(parts.concat() == source("tests/stored/layout.txt"), "the layout is now:\n{}", parts.concat());
}

#[test]
fn evidence_saved_by_the_first_release_is_accepted() {
    for kind in ["trace", "lasso", "exhaustion", "invariant", "cover", "sequent-proof", "delta-proof"] {
        let stored = |extension| format!("{}/tests/stored/evidence/{kind}.{extension}", repository().display());
        let (code, report) = Sandbox::new().json(&["validate", &stored("tir"), &stored("evidence")]);
        assert_eq!((code, report["properties"][0]["evidence"]["kind"].as_str()), (0, Some(kind)), "{report}");
    }
}

#[test]
fn a_proof_from_before_stack_slots_is_accepted() {
    let stored = |extension| format!("{}/tests/stored/evidence/frames.{extension}", repository().display());
    let (code, report) = Sandbox::new().json(&["validate", &stored("sd"), &stored("evidence")]);
    assert_eq!((code, &report["properties"][2]["result"]), (0, &"accepted".into()), "{report}");
}
