//! `--cache`: it saves searches, and whatever is in it changes no verdict.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use itertools::Itertools;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::{Sandbox, assert_has};

const GOOD: &str = "var x: u8 = 0;\nwhile * { x := (x + 2) & 7; }\np: assert x != 7;\n";
const BAD: &str = "var x: u8 = 0;\nwhile * { x := (x + 1) & 7; }\np: assert x != 7;\n";

/// The verdict, and whether it came with no search.
fn check(sandbox: &Sandbox, options: &[&str]) -> (String, bool) {
    let (_, report) = sandbox.json(&[&["check", "--cache", "c"], options].concat());
    assert!(report["verdict"] == "unknown" || report["properties"][0]["evidence"]["checked"] == true, "{report}");
    let is_cached = report["runs"].as_array().unwrap().iter().all(|run| run["stats"]["cached"] == 1);
    (report["verdict"].as_str().unwrap().into(), is_cached)
}

fn entries(sandbox: &Sandbox, kind: &str) -> Vec<PathBuf> {
    sandbox.path("c/v1").join(kind).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// With the checksum that a forger would give it.
fn sealed(content: &[u8]) -> Vec<u8> {
    [Sha256::digest(content).iter().map(|byte| format!("{byte:02x}")).join("").as_bytes(), content].concat()
}

#[test]
fn an_unchanged_model_is_checked_again_and_not_searched() {
    for (model, verdict, backend) in [(GOOD, "holds", "cndfs"), (GOOD, "holds", "lazy"), (BAD, "violated", "cndfs")] {
        let sandbox = Sandbox::with("m.imp", model);
        sandbox.write("moved/m.imp", model);
        assert_eq!(check(&sandbox, &["m.imp", "--backend", backend]), (verdict.into(), false));
        assert_eq!(check(&sandbox, &["m.imp", "--steps", "1"]), (verdict.into(), true));
        assert_eq!(check(&sandbox, &["moved/m.imp"]), (verdict.into(), true));
        assert_has(sandbox.run(&["check", "m.imp", "--cache", "c"]).stdout, &format!("{backend} (cached)"));
        let (_, summary) = sandbox.json(&["suite", "m.imp", "--cache", "c"]);
        assert_eq!(summary["models"][0]["report"]["runs"][0]["stats"]["cached"], 1);
    }
}

#[test]
fn after_an_edit_the_old_evidence_stands_only_if_it_still_fits() {
    let (sandbox, args) = (Sandbox::with("m.imp", GOOD), ["m.imp", "--backend", "lazy"]);
    check(&sandbox, &args);
    sandbox.write("m.imp", format!("// A remark.\n{GOOD}"));
    assert_eq!(check(&sandbox, &args), ("holds".into(), true));
    sandbox.write("m.imp", BAD);
    assert_eq!(check(&sandbox, &args), ("violated".into(), false));
    sandbox.write("m.imp", GOOD);
    assert_eq!(check(&sandbox, &args), ("holds".into(), false));
    assert_eq!(entries(&sandbox, "tasks").len(), 1);
}

#[test]
fn the_lemmas_of_a_proof_that_no_longer_fits_seed_the_search() {
    let model = "var x: int = 0;\nvar y: int = 0;\nvar z: int = 0;
        while * { x := x + 1; y := y + 2; z := z + y - x; }\np: assert z >= 0 && y != 2 * x + 1;\n";
    let edited = format!("var w: int = 1;\n{}", model.replace("p:", "while * { w := w + 1; z := z + w; }\np:"));
    let (sandbox, args) = (Sandbox::with("m.imp", model), ["check", "m.imp", "--backend", "lazy"]);
    assert_eq!(check(&sandbox, &args[1..]), ("holds".into(), false));
    sandbox.write("m.imp", edited);
    let work = |options: &[&str]| -> Value { sandbox.json(&[&args, options].concat()).1["runs"][0].clone() };
    let (alone, seeded) = (work(&[]), work(&["--cache", "c"]));
    assert_eq!([&alone["status"], &seeded["status"]], ["holds", "holds"]);
    assert!(alone["stats"]["adopted"] == 0 && seeded["stats"]["adopted"].as_u64() > Some(0), "{seeded} {alone}");
}

#[test]
fn a_forged_or_damaged_entry_changes_no_verdict() {
    let mut random = fastrand::Rng::with_seed(1);
    let genuine = [(GOOD, "cndfs"), (GOOD, "lazy"), (BAD, "cndfs")].map(|(model, backend)| {
        let sandbox = Sandbox::with("m.imp", model);
        check(&sandbox, &["m.imp", "--backend", backend]);
        fs::read(&entries(&sandbox, "tasks")[0]).unwrap()
    });
    for (model, verdict) in [(GOOD, "holds"), (BAD, "violated")] {
        let (sandbox, args) = (Sandbox::with("m.imp", model), ["m.imp", "--backend", "cndfs"]);
        check(&sandbox, &args);
        let altered = (0..24).map(|round| {
            let mut content = genuine[round % 3][64..].to_vec();
            let position = random.usize(..content.len());
            content[position] ^= 1 << random.u8(..8);
            sealed(&content)
        });
        let damaged =
            [Vec::new(), genuine[1][..80].to_vec(), sealed(b""), sealed(&[1, 0, 0, 0, 253, 255, 255, 255, 255])];
        for entry in genuine.iter().cloned().chain(damaged).chain(altered) {
            fs::write(&entries(&sandbox, "tasks")[0], entry).unwrap();
            assert_eq!(check(&sandbox, &args).0, verdict);
        }
        assert_eq!(check(&sandbox, &args), (verdict.into(), true));
    }
}

#[test]
fn a_name_cannot_lead_out_of_the_cache() {
    let (sandbox, args) = (Sandbox::with("m.imp", GOOD), ["m.imp", "--backend", "cndfs"]);
    check(&sandbox, &args);
    fs::write(&entries(&sandbox, "names")[0], sealed(b"../../../m.imp")).unwrap();
    assert_eq!((check(&sandbox, &args).0, sandbox.read("m.imp")), ("holds".into(), GOOD.into()));
}

#[test]
fn a_cache_that_cannot_be_written_costs_only_a_warning() {
    let output = Sandbox::with("m.imp", GOOD).run(&["check", "m.imp", "--backend", "cndfs", "--cache", "m.imp"]);
    assert_eq!(output.code, 0);
    assert_has(output.stderr, "warning: the cache is not updated");
}

#[test]
fn parallel_jobs_share_one_folder() {
    let sandbox = Sandbox::with("m.imp", BAD);
    let args = ["check", "m.imp", "--backend", "cndfs", "--cache", "c"];
    let jobs = (0..8).map(|_| sandbox.command(&args).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    for output in jobs.collect_vec().into_iter().map(|job| job.wait_with_output().unwrap()) {
        assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
    }
    assert_eq!((check(&sandbox, &["m.imp"]), entries(&sandbox, "tasks").len()), (("violated".into(), true), 1));
}
