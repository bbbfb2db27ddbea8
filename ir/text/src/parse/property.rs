//! Properties.

use rustc_hash::FxHashMap;

use super::{Name, Parser, Result, Token};
use tribunal_core::{
    Abbreviation, Buchi, BuchiEdge, BuchiState, Claim, Event, EventKind, Fact, Fairness, Id, Ltl, LtlNode, Modal,
    ModalNode, Pattern, Property, Reach, Terms, Whose,
};

/// The nodes of a formula or the states of an automaton, in order.
#[derive(Default)]
struct Nodes<'a>(FxHashMap<Name<'a>, usize>);

impl<'a> Nodes<'a> {
    fn add(&mut self, token: Token<'a>) -> Result<()> {
        let earlier = self.0.insert(Name::of(token)?, self.0.len());
        earlier.map_or(Ok(()), |_| Err(token.error("this name is used twice in the property")))
    }

    fn find(&self, token: Token<'a>) -> Result<usize> {
        self.0
            .get(&Name::of(token)?)
            .copied()
            .ok_or_else(|| token.error("nothing earlier in the property has this name"))
    }
}

impl<'a> Parser<'a> {
    pub(super) fn property(&mut self, start: Token) -> Result<Property> {
        let (name, span, keyword) = (self.name()?, self.span(start)?, self.next());
        let claim = match keyword.text {
            "unreachable" => Claim::Unreachable(self.block(Self::pattern)?),
            "deadlock_free" => Claim::DeadlockFree,
            "terminates" => {
                Claim::Terminates(self.after("through", |this| this.list(Self::location_name))?.unwrap_or_default())
            }
            "ltl" => match self.after("under", |this| this.block(Self::fairness))? {
                Some(constraints) => Claim::Fair { constraints, formula: Ltl { nodes: self.nodes(Self::ltl_node)?.0 } },
                None => Claim::Ltl { fair: self.eat("fair"), formula: Ltl { nodes: self.nodes(Self::ltl_node)?.0 } },
            },
            "never" => Claim::Never(self.buchi(keyword)?),
            "modal" => Claim::Modal(self.modal()?),
            "delta" => self.delta()?,
            _ => {
                return Err(keyword
                    .expected("`unreachable`, `deadlock_free`, `terminates`, `ltl`, `never`, `modal` or `delta`"));
            }
        };
        let mut subjects = Vec::new();
        while self.eat("subject") {
            subjects.push(self.block(Self::pattern)?);
        }
        let mut notes = Vec::new();
        while self.eat("note") {
            notes.push(self.name()?);
        }
        Ok(Property { name, span, claim, subjects, notes })
    }

    fn fairness(&mut self) -> Result<Fairness> {
        let (strength, whose) = (self.next(), self.next());
        let threads = match whose.text {
            _ if !["weak", "strong"].contains(&strength.text) => return Err(strength.expected("`weak` or `strong`")),
            "any" => Whose::Any,
            "each" => Whose::Each,
            "only" => Whose::Only(self.reference("thread")?),
            _ => return Err(whose.expected("`any`, `each` or `only`")),
        };
        let rules = self.list(|this| this.number::<u32>().map(|number| Id::new(number as usize)))?;
        Ok(Fairness { strong: strength.text == "strong", threads, rules })
    }

    fn pattern(&mut self) -> Result<Pattern> {
        self.expect("at")?;
        let threads = self.list(Self::location_name)?;
        Ok(Pattern { threads, constraint: self.after("when", Self::condition)?.unwrap_or(Terms::TRUE) })
    }

    fn nodes<T>(&mut self, mut node: impl FnMut(&mut Self, &Nodes<'a>) -> Result<T>) -> Result<(Vec<T>, Nodes<'a>)> {
        let mut names = Nodes::default();
        let nodes = self.block(|this| {
            let name = this.next();
            Name::of(name)?;
            this.expect("=")?;
            let node = node(this, &names)?;
            names.add(name).map(|()| node)
        })?;
        Ok((nodes, names))
    }

    fn ltl_node(&mut self, names: &Nodes<'a>) -> Result<LtlNode> {
        let keyword = self.next();
        let mut operand = || names.find(self.next());
        Ok(match keyword.text {
            "atom" => LtlNode::Atom(self.condition()?),
            "not" => LtlNode::Not(operand()?),
            "and" => LtlNode::And(operand()?, operand()?),
            "or" => LtlNode::Or(operand()?, operand()?),
            "next" => LtlNode::Next(operand()?),
            "always" => LtlNode::Always(operand()?),
            "eventually" => LtlNode::Eventually(operand()?),
            "until" => LtlNode::Until(operand()?, operand()?),
            "weak_until" => LtlNode::WeakUntil(operand()?, operand()?),
            "release" => LtlNode::Release(operand()?, operand()?),
            _ => return Err(keyword.expected("`atom` or an LTL operator")),
        })
    }

    fn buchi(&mut self, start: Token) -> Result<Buchi> {
        let (mut names, mut states, mut edges, mut initial) = (Nodes::default(), Vec::new(), Vec::new(), Vec::new());
        self.block(|this| {
            let keyword = this.next();
            match keyword.text {
                "state" => {
                    names.add(this.peek())?;
                    let name = this.name()?;
                    initial.extend(this.eat("initial").then_some(states.len()));
                    states.push(BuchiState { name, accepting: this.eat("accepting") });
                }
                "edge" => {
                    let (from, to) = (names.find(this.next())?, names.find(this.next())?);
                    edges.push(BuchiEdge {
                        from,
                        to,
                        guard: this.after("when", Self::condition)?.unwrap_or(Terms::TRUE),
                    });
                }
                _ => return Err(keyword.expected("`state`, `edge` or `}`")),
            }
            Ok(())
        })?;
        let [initial] = initial[..] else { return Err(start.error("an automaton has exactly one initial state")) };
        Ok(Buchi { states, initial, edges })
    }

    fn modal(&mut self) -> Result<Modal> {
        let groups = self.after("groups", |this| this.nodes(|this, _| this.list(Self::location_name)))?;
        let (groups, group_names) = groups.unwrap_or_default();
        // Until every node has its name, `next` is a position in `targets`.
        let mut targets = Vec::new();
        let (mut nodes, names) = self.nodes(|this, names| {
            let keyword = this.next();
            let reach = match keyword.text {
                "atom" => return Ok(ModalNode::Atom(this.condition()?)),
                "and" => return Ok(ModalNode::And(this.list(|this| names.find(this.next()))?)),
                "implies" => return Ok(ModalNode::Implies(this.condition()?, names.find(this.next())?)),
                "box" => Reach::Free,
                "inside" => Reach::Inside,
                "within" => Reach::Open,
                "over" => Reach::Over,
                _ => return Err(keyword.expected("`atom`, `and`, `implies`, `box`, `inside`, `within` or `over`")),
            };
            let events = this.list(|this| this.event(&group_names))?;
            targets.push(this.next());
            Ok(ModalNode::Box { events, reach, next: targets.len() - 1 })
        })?;
        for node in &mut nodes {
            if let ModalNode::Box { next, .. } = node {
                *next = names.find(targets[*next]).map_err(|_| targets[*next].expected("the name of a node"))?;
            }
        }
        let assumed = self.after("assuming", |this| this.list(|this| names.find(this.next())))?.unwrap_or_default();
        let abbreviation = |this: &mut Self| {
            Ok(Abbreviation { node: names.find(this.next())?, symbol: this.name()?, meaning: this.name()? })
        };
        let abbreviations = self.after("abbreviating", |this| this.block(abbreviation))?.unwrap_or_default();
        Ok(Modal { groups, nodes, assumed, abbreviations })
    }

    fn event(&mut self, groups: &Nodes<'a>) -> Result<Event> {
        let keyword = self.next();
        let kind = match keyword.text {
            "any" => EventKind::Any,
            "internal" => EventKind::Internal,
            "call" => EventKind::Call,
            "return" => {
                let exceptional =
                    if self.eat("normal") { Some(false) } else { self.eat("exceptional").then_some(true) };
                EventKind::Return { exceptional, result: self.after("result", Self::value)? }
            }
            _ => return Err(keyword.expected("`any`, `internal`, `call` or `return`")),
        };
        let group = |this: &mut Self| groups.find(this.next());
        Ok(Event { kind, from: self.after("from", group)?, to: self.after("to", group)? })
    }

    pub(super) fn fact(&mut self, keyword: Token) -> Result<Fact> {
        Ok(Fact { name: self.name()?, span: self.span(keyword)?, term: self.condition()? })
    }

    fn delta(&mut self) -> Result<Claim> {
        let (mut goal, mut lemmas) = (Vec::new(), Vec::new());
        self.block(|this| {
            let keyword = this.next();
            let facts = match keyword.text {
                "goal" => &mut goal,
                "lemma" => &mut lemmas,
                _ => return Err(keyword.expected("`goal`, `lemma` or `}`")),
            };
            facts.push(this.fact(keyword)?);
            Ok(())
        })?;
        Ok(Claim::Delta { goal, lemmas })
    }
}
