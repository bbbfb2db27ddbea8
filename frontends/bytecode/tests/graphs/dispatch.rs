//! Whom a call reaches, and who may be called from outside.

use std::collections::BTreeSet;

use tribunal_bytecode::{Options, load};
use tribunal_graphs::{EdgeKind, Graphs, Method};

use crate::compile;

fn names<'g>(graphs: &Graphs, methods: impl Iterator<Item = &'g Method>) -> String {
    Vec::from_iter(BTreeSet::from_iter(methods.map(|method| graphs.short_name(method)))).join(" ")
}

fn callees(graphs: &Graphs, name: &str) -> String {
    let points = graphs.resolve(name).unwrap().into_iter().flat_map(|method| &graphs.methods[method].points);
    let targets = points.flat_map(|point| &point.edges).flat_map(|edge| match &edge.kind {
        EdgeKind::Call(call) => call.targets.clone(),
        _ => Vec::new(),
    });
    names(graphs, targets.map(|target| &graphs.methods[target]))
}

const CALLS: &str = "package p;
public class Calls {
    public static class Top { void hidden() {} public void open() {} static void fixed() {} }
    static class Middle extends Top { public void open() {} }
    static class Bottom extends Middle { public void open() { super.open(); } }
    interface Plain { default void greet() {} }
    interface Polite extends Plain { default void greet() {} }
    static class Guest implements Plain, Polite {}
    static class Worker { public void run() {} }
    static class Hired extends Worker implements Runnable {}
    static class Strand extends Thread { public void run() {} }
    static class Unrelated { public void run() {} }
    interface Orphan { void adopt(); }

    void overriding(Top it) { it.open(); }
    void narrower(Middle it) { it.open(); }
    void packagePrivate(Top it) { it.hidden(); }
    void inheritedStatic() { Bottom.fixed(); }
    void defaults(Plain it) { it.greet(); }
    void libraryInterface(Runnable it) { it.run(); }
    void libraryClass(Strand it) { it.start(); }
    void unimplemented(Orphan it) { it.adopt(); }
    Object arrays() { return new Object[] { new byte[1], new int[1][1], new Top[0] }; }
    native void outside();
    void grüße() { outside(); }
}";

#[test]
fn calls_follow_the_class_hierarchy() {
    let stranger = "package q; public class Stranger extends p.Calls.Top { void hidden() {} }";
    let graphs =
        load(compile(&[("Calls.java", CALLS), ("Stranger.java", stranger)]).path(), &Options::default()).unwrap();
    for (caller, expected) in [
        ("overriding", "Calls$Bottom.open Calls$Middle.open Calls$Top.open"),
        ("narrower", "Calls$Bottom.open Calls$Middle.open"),
        ("Calls$Bottom.open", "Calls$Middle.open"),
        ("packagePrivate", "Calls$Top.hidden Stranger.hidden"),
        ("inheritedStatic", "Calls$Top.fixed"),
        ("defaults", "Calls$Polite.greet"),
        ("libraryInterface", "Calls$Strand.run Calls$Worker.run Runnable.run"),
        ("libraryClass", "Thread.start"),
        ("unimplemented", "Calls$Orphan.adopt"),
        ("arrays", "Calls$Top[].new Object[].new byte[].new int[][].new"),
        ("grüße", "Calls.outside"),
    ] {
        assert_eq!(callees(&graphs, caller), expected, "{caller}");
    }
}

#[test]
fn a_card_calls_only_the_life_cycle_and_what_is_shared() {
    let base = "package base; public abstract class Base extends javacard.framework.Applet {
        public void deselect() {} public static void tool() {} void inner() {} }";
    let applet = "package app; import javacard.framework.*;
        interface Offer extends Shareable { void take(); }
        public class App extends base.Base implements Offer {
            static byte[] table = {1};
            public static void install(byte[] a, short b, byte c) {}
            public void process(APDU apdu) {} public void take() {} public void unshared() {} }
        class Tools { public static void tool() {} }";
    let tools = "package tools; public class Shared { public static void tool() {} static void inner() {} }";
    let folder = compile(&[("Base.java", base), ("App.java", applet), ("Shared.java", tools)]);
    let graphs = load(folder.path(), &Options::default()).unwrap();
    let public = |helper| names(&graphs, graphs.methods.iter().filter(|it| !it.private && it.helper == helper));
    assert_eq!(public(false), "App.<clinit> App.install App.process App.take Base.deselect");
    assert_eq!(public(true), "Shared.<init> Shared.tool");
}

#[test]
fn many_flags_do_not_multiply_the_points() {
    let each = |text: &str| String::from_iter((0..60).map(|flag| text.replace('#', &flag.to_string())));
    let (set, test) = (each("boolean f# = ask();"), each("if (f#) ask();"));
    let source = format!("class Flags {{ native boolean ask(); void all() {{ {set} {test} }} }}");
    let graphs = load(compile(&[("Flags.java", &source)]).path(), &Options::default()).unwrap();
    let points = graphs.methods[graphs.resolve("all").unwrap()[0]].points.len();
    assert!((180..25_000).contains(&points), "{points}");
}
