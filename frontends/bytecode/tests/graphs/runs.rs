//! Every run on a real virtual machine is a run of the graphs.

use std::collections::HashSet;
use std::process::Command;

use tribunal_bytecode::{Options, load};
use tribunal_graphs::{Call, EdgeKind, Graphs, Resume};

use crate::{compile, generate};

/// A method and a point in it.
type Place = (usize, usize);

/// How a method may end, with how many of the events have then happened.
type Ends = HashSet<(&'static str, usize)>;

struct Replay<'a> {
    graphs: &'a Graphs,
    events: &'a [&'a str],
    /// By method and by the events before its call. Recursion that the graphs allow but no run has
    /// finds the empty entry of the call in progress, so the search is repeated until it is stable.
    ends: std::collections::HashMap<(usize, usize), Ends>,
    visited: HashSet<(usize, usize)>,
}

impl Replay<'_> {
    fn call(&mut self, method: usize, done: usize) -> Ends {
        if self.visited.insert((method, done)) {
            let (mut pending, mut seen, mut ends) = (vec![(0, done)], HashSet::new(), Ends::new());
            while let Some((point, done)) = pending.pop() {
                if seen.insert((point, done)) {
                    pending.extend(self.steps((method, point), done, &mut ends));
                }
            }
            self.ends.insert((method, done), self.observed(method, ends));
        }
        self.ends.get(&(method, done)).cloned().unwrap_or_default()
    }

    fn steps(&mut self, (method, point): Place, done: usize, ends: &mut Ends) -> Vec<(usize, usize)> {
        let mut next = Vec::new();
        for edge in &self.graphs.methods[method].points[point].edges {
            match &edge.kind {
                EdgeKind::Transfer(point) => next.push((*point, done)),
                EdgeKind::Return(None) => _ = ends.insert(("return", done)),
                EdgeKind::Return(Some(result)) => _ = ends.insert((if *result { "true" } else { "false" }, done)),
                EdgeKind::Throw => _ = ends.insert(("throw", done)),
                EdgeKind::Call(call) => {
                    let ends = call.targets.iter().flat_map(|target| self.call(*target, done));
                    next.extend(ends.map(|(end, done)| (resumes(call, end), done)));
                }
            }
        }
        next
    }

    /// A call of the probe must be the next event. The rest of the library does not throw here.
    fn observed(&self, method: usize, ends: Ends) -> Ends {
        let method = &self.graphs.methods[method];
        if !method.class.starts_with("Probe") {
            return ends.into_iter().filter(|(end, _)| !method.library || *end != "throw").collect();
        }
        let is_next = |(end, done): &(&str, usize)| self.events.get(*done) == Some(&&*format!("{}:{end}", method.name));
        ends.into_iter().filter(is_next).map(|(end, done)| (end, done + 1)).collect()
    }
}

fn resumes(call: &Call, end: &str) -> usize {
    match (end, call.resume) {
        ("throw", _) => call.handler.unwrap(),
        (_, Resume::At(next)) | ("true", Resume::Branch { if_true: next, .. }) => next,
        (_, Resume::Branch { if_false, .. }) => if_false,
    }
}

fn has_run(graphs: &Graphs, class: &str, events: &[&str], end: &str) -> bool {
    let is_entry = |method: &tribunal_graphs::Method| method.class == class && method.name == "m0" && !method.private;
    let entry = graphs.methods.iter().position(is_entry).unwrap();
    let mut replay = Replay { graphs, events, ends: Default::default(), visited: HashSet::new() };
    loop {
        let before = replay.ends.clone();
        replay.visited.clear();
        if replay.call(entry, 0).iter().any(|found| *found == (end, events.len())) {
            return true;
        } else if replay.ends == before {
            return false;
        }
    }
}

fn check(seeds: std::ops::Range<u64>, runtime_exceptions: bool) {
    let names = Vec::from_iter(seeds.clone().map(|seed| format!("P{seed}")));
    let sources = seeds
        .zip(&names)
        .map(|(seed, name)| (format!("{name}.java"), generate::program(name, seed, runtime_exceptions)));
    let sources = Vec::from_iter(
        sources
            .chain([("Probe.java".into(), generate::PROBE.into()), ("Own.java".into(), generate::EXCEPTIONS.into())]),
    );
    let folder = compile(&Vec::from_iter(sources.iter().map(|(name, text)| (name.as_str(), text.as_str()))));
    let output =
        Command::new("java").args(["-cp", ".", "javacard.probe.Probe"]).args(&names).current_dir(&folder).output();
    let log = String::from_utf8(output.unwrap().stdout).unwrap();
    assert_eq!(log.lines().count(), 25 * names.len());
    let graphs = load(folder.path(), &Options { runtime_exceptions }).unwrap();
    let (mut tried, mut refused) = (0, 0);
    for line in HashSet::<&str>::from_iter(log.lines()) {
        let [class, events @ .., end] = &Vec::from_iter(line.split(' '))[..] else { panic!("{line}") };
        assert!(has_run(&graphs, class, events, end), "the graphs lack the run {line}");
        if let [_, rest @ ..] = events {
            tried += 1;
            refused += usize::from(!has_run(&graphs, class, rest, end));
        }
    }
    assert!(refused * 3 > tried, "the graphs refuse only {refused} of {tried} runs with the first event left out");
}

#[test]
fn the_graphs_have_every_run() {
    check(0..24, false);
}

#[test]
fn with_the_option_they_have_the_runs_in_which_instructions_fail() {
    check(40..52, true);
}
