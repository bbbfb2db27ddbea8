use tribunal_graphs::{Applet, Call, Edge, EdgeKind, Graphs, Method, NameError, Point, Resume, Span};

fn graphs() -> Graphs {
    let applet = |name: &str| Applet { name: name.into(), ..Applet::default() };
    let method = |(applet, class, name, descriptor): (usize, &str, &str, &str)| Method {
        applet,
        class: class.into(),
        name: name.into(),
        descriptor: descriptor.into(),
        ..Method::default()
    };
    let methods = [
        (0, "", "debit", ""),
        (1, "Pin", "check", "([B)Z"),
        (1, "Pin", "check", "([B)Z"),
        (1, "Key", "sign", "()V"),
        (1, "Key", "sign", "(S)V"),
        (2, "Pin", "check", "()Z"),
        (1, "Key", "new", ""),
        (2, "Pin", "new", ""),
    ];
    let applets = ["Purse", "org.card", "org.other"].map(applet).into();
    Graphs { files: vec!["a".into()], applets, methods: methods.map(method).into(), ..Graphs::default() }
}

#[test]
fn names_pick_methods() {
    for (name, methods) in [
        ("Purse.debit", &[0][..]),
        ("org.card.Pin.check", &[1, 2]),
        ("Pin.check()Z", &[5]),
        ("Key.sign(S)", &[4]),
        ("Key.sign(*)", &[3, 4]),
        ("*.check", &[1, 2, 5]),
        ("Key.s*", &[3, 4]),
        ("new", &[6, 7]),
        ("Key.new", &[6]),
    ] {
        assert_eq!(graphs().resolve(name).as_deref(), Ok(methods), "{name}");
    }
}

#[test]
fn unknown_and_ambiguous_names_are_errors() {
    assert!(matches!(graphs().resolve("urse.debit"), Err(NameError::Unknown(_))));
    assert!(matches!(graphs().resolve("Pin.check"), Err(NameError::Ambiguous { .. })));
    assert!(matches!(graphs().resolve("Key.sign"), Err(NameError::Ambiguous { .. })));
}

#[test]
fn appending_renumbers() {
    let call = |target| EdgeKind::Call(Call { targets: vec![target], resume: Resume::At(0), handler: None });
    let mut other = graphs();
    other.methods[0].points =
        vec![Point { edges: vec![Edge { kind: call(1), span: Span::default() }], ..Point::default() }];
    let mut both = graphs();
    both.append(other);
    assert_eq!(both.applets.len(), 3);
    assert_eq!(both.methods[8].points[0].edges, [Edge { kind: call(9), span: Span { file: 1, ..Span::default() } }]);
}
