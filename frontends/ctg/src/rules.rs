//! The ready rules for Java Card applets, which a file includes with `use`.
//!
//! Each speaks of one command at a time: a call by the card's runtime, up to its return.

use itertools::Itertools;
use tribunal_bytecode::Options;
use tribunal_graphs::{Graphs, Method};
use tribunal_ir::Reach;
use tribunal_syntax::Diagnostic;

use crate::formula::{Formula, MethodSet, Node, NodeId, SetId, Steps, Trigger, calls};
use crate::load::Use;
use crate::parse::Name;

const RULES: &str = "`no_nested_transaction`, `transactions_closed`, `no_allocation_after_install`, \
                     `pin_before(OPERATIONS)` and `pin_before(OPERATIONS, CHECKS)`";
const EXCUSED: &str = "`transactions_closed` ignores a command that a library call's failure ends, where the card \
                       aborts the transaction. `option runtime_exceptions;` counts it.";

const BEGIN: &[&str] = &["javacard.framework.JCSystem.beginTransaction*"];
const END: &[&str] =
    &["javacard.framework.JCSystem.commitTransaction*", "javacard.framework.JCSystem.abortTransaction*"];
const DEPTH: &[&str] = &["javacard.framework.JCSystem.getTransactionDepth*"];
const PIN_CHECKS: &[&str] = &["javacard.framework.*PIN*.check", "javacard.framework.*PIN*.isValidated"];
const ALLOCATIONS: &[&str] = &[
    "new",
    "javacard.framework.JCSystem.make*",
    "javacard*.*Builder.build*",
    "javacard*.getInstance",
    "javacard*.getInitializedMessageDigestInstance",
];

struct Builder<'g> {
    graphs: &'g Graphs,
    formula: Formula,
}

pub fn formula(used: &Use, graphs: &mut Graphs, options: &Options) -> Result<Formula, Diagnostic> {
    if used.arguments.iter().any(Vec::is_empty) {
        return Err(used.rule.error("each argument of a rule needs at least one method"));
    }
    let mut builder = Builder { graphs, formula: Formula::default() };
    let excuses = used.rule.text == "transactions_closed" && !options.runtime_exceptions;
    let root = match (used.rule.text.as_str(), &used.arguments[..]) {
        ("no_nested_transaction", []) => builder.no_nested_transaction(),
        ("transactions_closed", []) => builder.transactions_closed(excuses),
        ("no_allocation_after_install", []) => builder.no_allocation_after_install(),
        ("pin_before", [operations]) => builder.pin_before(operations, None),
        ("pin_before", [operations, checks]) => builder.pin_before(operations, Some(checks)),
        _ => return Err(used.rule.error(format!("the rules are {RULES}"))),
    };
    let formula = Formula { root, ..builder.formula };
    if excuses && !graphs.ignored.iter().any(|note| note == EXCUSED) {
        graphs.ignored.push(EXCUSED.into());
    }
    Ok(formula)
}

fn is_command(method: &Method) -> bool {
    !method.private && !method.library && !method.helper
}

fn is_after_install(method: &Method) -> bool {
    let installs = method.name == "<clinit>" || (method.name == "install" && method.descriptor == "([BSB)V");
    is_command(method) && !installs
}

impl Builder<'_> {
    fn no_nested_transaction(&mut self) -> NodeId {
        let begin = self.api("beginTransaction", BEGIN);
        let (end, depth) = self.endings();
        let nested = self.formula.forbid(calls(&[begin]));
        let open = self.until(vec![nested], Self::closing(end, depth), "no transaction begins before this one ends");
        self.after_each(begin, open)
    }

    fn transactions_closed(&mut self, excuses_library: bool) -> NodeId {
        let begin = self.api("beginTransaction", BEGIN);
        let (end, depth) = self.endings();
        let [returns, throws] = [false, true].map(|exceptional| self.formula.forbid(Steps::Exits { exceptional }));
        let (mut parts, mut stops) = (vec![returns, throws], Self::closing(end, depth));
        let open = self.formula.add(Node::Const(true));
        if excuses_library {
            let is_throw_it = |method: &Method| method.library && method.name == "throwIt";
            let throw_it = self.matching("throwIt", is_throw_it);
            let library = self.matching("the library", |method| method.library && !is_throw_it(method));
            let again = self.formula.add(Node::Again(open));
            let own_throw = self.step(calls(&[throw_it]), again);
            let meaning = "the transaction ends, unless the library's exception ends the command";
            let excused = self.until(vec![returns, own_throw], Self::closing(end, depth), meaning);
            parts.push(self.step(Steps::Throws(library), excused));
            stops.push(Steps::Throws(library));
        }
        self.formula.nodes[open] = Node::Nu(self.until(parts, stops, "the transaction ends before the command does"));
        self.after_each(begin, open)
    }

    fn no_allocation_after_install(&mut self) -> NodeId {
        let (commands, allocations) = (self.matching("a command", is_after_install), self.api("new", ALLOCATIONS));
        self.formula.triggers(commands, allocations, Trigger::Never)
    }

    fn pin_before(&mut self, operations: &[Name], checks: Option<&[Name]>) -> NodeId {
        let (commands, operations) = (self.matching("a command", is_after_install), self.named(operations));
        let checks = match checks {
            Some(names) => self.named(names),
            None => self.api("a PIN check", PIN_CHECKS),
        };
        self.formula.subject = Some(operations);
        let guarded = self.formula.triggers(commands, operations, Trigger::NeverBefore(checks, Some(true)));
        // The pattern does not count the opening call, but an operation that is a command has no check before it.
        let direct = self.formula.forbid(calls(&[commands, operations]));
        let never_direct = self.formula.always(direct);
        self.formula.add(Node::And(vec![guarded, never_direct]))
    }

    fn endings(&mut self) -> (SetId, SetId) {
        (self.api("the end of a transaction", END), self.api("getTransactionDepth", DEPTH))
    }

    /// In a transaction the depth is never zero, so a run in which it is needs no more watching.
    fn closing(end: SetId, depth: SetId) -> Vec<Steps> {
        vec![calls(&[end]), Steps::Returns(depth, Some(false))]
    }

    /// In every command, `next` holds whenever `method` has returned.
    fn after_each(&mut self, method: SetId, next: NodeId) -> NodeId {
        let (commands, returned) =
            (self.matching("a command", is_command), self.step(Steps::Returns(method, None), next));
        let watch = self.formula.within(commands, returned);
        self.formula.always(watch)
    }

    fn step(&mut self, steps: Steps, next: NodeId) -> NodeId {
        self.formula.add(Node::Box { steps, reach: Reach::Inside, next })
    }

    /// The parts hold until one of the `stops`, or the end of the command.
    fn until(&mut self, parts: Vec<NodeId>, stops: Vec<Steps>, meaning: &str) -> NodeId {
        self.formula.repeat(parts, vec![(Steps::AllBut(stops), Reach::Inside)], meaning.into())
    }

    fn named(&mut self, names: &[Name]) -> SetId {
        self.set(MethodSet { names: names.into(), methods: Vec::new(), title: None })
    }

    /// An applet need not call any of these.
    fn api(&mut self, title: &'static str, names: &[&str]) -> SetId {
        let methods = names.iter().flat_map(|name| self.graphs.resolve(name).unwrap_or_default());
        let methods = methods.filter(|method| self.graphs.methods[*method].library).collect();
        self.set(MethodSet { names: Vec::new(), methods, title: Some(title) })
    }

    fn matching(&mut self, title: &'static str, test: impl Fn(&Method) -> bool) -> SetId {
        let methods = self.graphs.methods.iter().positions(test).collect();
        self.set(MethodSet { names: Vec::new(), methods, title: Some(title) })
    }

    fn set(&mut self, set: MethodSet) -> SetId {
        self.formula.sets.push(set);
        self.formula.sets.len() - 1
    }
}
