//! Properties.

use itertools::Itertools;

use super::term::value;
use super::{Printer, Speller, flag, quote, span, spell};
use tribunal_core::{
    Buchi, Claim, Event, EventKind, Fairness, Id, LocationId, LtlNode, Modal, ModalNode, Pattern, Property, Reach,
    TermId, Terms, Whose,
};

fn block(lines: impl Iterator<Item = String>) -> String {
    format!("{{\n{}}}", lines.format_with("", |line, f| f(&format_args!("  {line}\n"))))
}

fn numbered(nodes: impl Iterator<Item = String>) -> String {
    block(nodes.enumerate().map(|(position, node)| format!("n{position} = {node}")))
}

impl Printer<'_> {
    pub(super) fn property(&mut self, property: &Property) {
        self.gap();
        let mut text = match &property.claim {
            Claim::Unreachable(patterns) => format!("unreachable {}", self.patterns(patterns)),
            Claim::DeadlockFree => "deadlock_free".into(),
            Claim::Terminates(places) if places.is_empty() => "terminates".into(),
            Claim::Terminates(places) => {
                format!("terminates through ({})", places.iter().map(|at| &self.locations[*at]).format(", "))
            }
            Claim::Ltl { formula, fair } => {
                format!("ltl {}{}", flag("fair ", *fair), numbered(formula.nodes.iter().map(|node| self.ltl(*node))))
            }
            Claim::Fair { formula, constraints } => {
                let constraints = block(constraints.iter().map(|constraint| self.fairness(constraint)));
                format!("ltl under {constraints} {}", numbered(formula.nodes.iter().map(|node| self.ltl(*node))))
            }
            Claim::Never(automaton) => format!("never {}", self.buchi(automaton)),
            Claim::Modal(formula) => self.formula(formula),
            Claim::Delta { goal, lemmas } => {
                let facts = goal.iter().map(|fact| ("goal", fact)).chain(lemmas.iter().map(|fact| ("lemma", fact)));
                let lines = facts.map(|(keyword, fact)| {
                    format!("{keyword} {}{} {}", spell(&fact.name), span(fact.span), self.term(fact.term))
                });
                format!("delta {}", block(lines))
            }
        };
        for subject in &property.subjects {
            text += &format!(" subject {}", self.patterns(subject));
        }
        for note in &property.notes {
            text += &format!("\n  note {}", quote(note));
        }
        self.line(&format!("property {}{} {text}", spell(&property.name), span(property.span)));
    }

    fn fairness(&self, Fairness { strong, threads, rules }: &Fairness) -> String {
        let whose = match threads {
            Whose::Any => "any".into(),
            Whose::Each => "each".into(),
            Whose::Only(thread) => format!("only {}", self.threads[*thread]),
        };
        let rules = rules.iter().map(|rule| rule.index()).format(", ");
        format!("{} {whose} ({rules})", if *strong { "strong" } else { "weak" })
    }

    fn location_list(&self, locations: &[LocationId]) -> String {
        format!("({})", locations.iter().map(|location| &self.locations[*location]).format(", "))
    }

    fn when(&mut self, condition: TermId) -> String {
        if condition == Terms::TRUE { String::new() } else { format!(" when {}", self.term(condition)) }
    }

    fn patterns(&mut self, patterns: &[Pattern]) -> String {
        block(patterns.iter().map(|it| format!("at {}{}", self.location_list(&it.threads), self.when(it.constraint))))
    }

    fn ltl(&mut self, node: LtlNode) -> String {
        match node {
            LtlNode::Atom(term) => format!("atom {}", self.term(term)),
            LtlNode::Not(a) => format!("not n{a}"),
            LtlNode::And(a, b) => format!("and n{a} n{b}"),
            LtlNode::Or(a, b) => format!("or n{a} n{b}"),
            LtlNode::Next(a) => format!("next n{a}"),
            LtlNode::Always(a) => format!("always n{a}"),
            LtlNode::Eventually(a) => format!("eventually n{a}"),
            LtlNode::Until(a, b) => format!("until n{a} n{b}"),
            LtlNode::WeakUntil(a, b) => format!("weak_until n{a} n{b}"),
            LtlNode::Release(a, b) => format!("release n{a} n{b}"),
        }
    }

    fn buchi(&mut self, Buchi { states, initial, edges }: &Buchi) -> String {
        let mut speller = Speller::default();
        let names = states.iter().map(|state| speller.spell(&state.name)).collect_vec();
        let states = states.iter().enumerate().map(|(at, state)| {
            format!("state {}{}{}", names[at], flag(" initial", at == *initial), flag(" accepting", state.accepting))
        });
        let edges = edges.iter().map(|it| format!("edge {} {}{}", names[it.from], names[it.to], self.when(it.guard)));
        block(states.chain(edges))
    }

    fn formula(&mut self, formula: &Modal) -> String {
        let mut text = String::from("modal ");
        if !formula.groups.is_empty() {
            let groups = formula.groups.iter().enumerate();
            text += &format!(
                "groups {} ",
                block(groups.map(|(at, group)| format!("g{at} = {}", self.location_list(group))))
            );
        }
        text += &numbered(formula.nodes.iter().map(|node| self.modal(node)));
        if !formula.assumed.is_empty() {
            text += &format!(" assuming ({})", formula.assumed.iter().map(|root| format!("n{root}")).format(", "));
        }
        if !formula.abbreviations.is_empty() {
            let lines = formula.abbreviations.iter();
            let lines = lines.map(|it| format!("n{} {} {}", it.node, spell(&it.symbol), spell(&it.meaning)));
            text += &format!(" abbreviating {}", block(lines));
        }
        text
    }

    fn modal(&mut self, node: &ModalNode) -> String {
        match node {
            ModalNode::Atom(term) => format!("atom {}", self.term(*term)),
            ModalNode::And(operands) => format!("and ({})", operands.iter().map(|a| format!("n{a}")).format(", ")),
            ModalNode::Implies(term, body) => format!("implies {} n{body}", self.term(*term)),
            ModalNode::Box { events, reach, next } => {
                let keyword = match reach {
                    Reach::Free => "box",
                    Reach::Inside => "inside",
                    Reach::Open => "within",
                    Reach::Over => "over",
                };
                format!("{keyword} ({}) n{next}", events.iter().map(|event| self.event(event)).format(", "))
            }
        }
    }

    fn event(&self, event: &Event) -> String {
        let mut words = match &event.kind {
            EventKind::Any => vec!["any".into()],
            EventKind::Internal => vec!["internal".into()],
            EventKind::Call => vec!["call".into()],
            EventKind::Return { exceptional, result } => {
                let way = exceptional.map(|thrown| if thrown { "exceptional" } else { "normal" }.into());
                let result = result.as_ref().map(|result| format!("result {}", value(result)));
                [Some("return".into()), way, result].into_iter().flatten().collect::<Vec<String>>()
            }
        };
        for (keyword, group) in [("from", event.from), ("to", event.to)] {
            words.extend(group.map(|group| format!("{keyword} g{group}")));
        }
        words.join(" ")
    }
}
