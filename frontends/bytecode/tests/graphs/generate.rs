//! Random Java programs, whose calls of a probe show where control went.

use fastrand::Rng;

const METHODS: usize = 4;

/// Logs each call with how it ended. Being in a platform package, it is not loaded.
pub const PROBE: &str = r#"package javacard.probe;
public class Probe {
    static final java.util.Random random = new java.util.Random(1);
    public static class ProbeException extends RuntimeException {
        public static void throwIt(short reason) { System.out.print("throwIt:throw "); throw new ProbeException(); }
    }
    static boolean log(String name, boolean answers) {
        boolean fails = random.nextInt(12) == 0, answer = random.nextBoolean();
        System.out.print(name + ":" + (fails ? "throw" : answers ? answer : "return") + " ");
        if (fails) throw answer ? new IllegalStateException() : new ProbeException();
        return answer;
    }
    public static boolean ask() { return log("ask", true); }
    public static void left() { log("left", false); }
    public static void right() { log("right", false); }
    public static void main(String[] classes) throws Exception {
        for (String name : classes) for (int run = 0; run < 25; run++) {
            System.out.print(name + " ");
            var method = Class.forName(name).getMethod("m0", boolean.class, long.class, boolean.class);
            try { System.out.println(method.invoke(null, random.nextBoolean(), 1L, random.nextBoolean())); }
            catch (java.lang.reflect.InvocationTargetException thrown) { System.out.println("throw"); }
        }
    }
}"#;

pub const EXCEPTIONS: &str = "class Own extends RuntimeException {} class Sub extends Own {}";

const HELPERS: &str = "
    static boolean field; static int[] one = {0}; static long[] wide = {0};
    interface Test { boolean of(boolean x); default boolean not(boolean x) { Probe.left(); return !of(x); } }
    static class Base implements Test { public boolean of(boolean x) { Probe.right(); return x; } }
    static class Heir extends Base { public boolean of(boolean x) { return !super.of(x) & Probe.ask(); } }";

struct Generator {
    rng: Rng,
    method: usize,
    names: usize,
    faults: bool,
}

/// With `faults`, its instructions raise exceptions too.
pub fn program(name: &str, seed: u64, faults: bool) -> String {
    let mut generator = Generator { rng: Rng::with_seed(seed), method: 0, names: 0, faults };
    let methods = (0..METHODS).map(|method| {
        generator.method = method;
        let (body, result) = (generator.block(3), generator.test(2));
        format!("public static boolean m{method}(boolean a, long w, boolean b) {{ boolean c = false; int k = 0;\n{body}\nreturn {result}; }}\n")
    });
    format!("import javacard.probe.Probe;\npublic class {name} {{{HELPERS}\n{}}}", String::from_iter(methods))
}

impl Generator {
    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options[self.rng.usize(..options.len())]
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn test(&mut self, depth: usize) -> String {
        if depth == 0 {
            return self.pick(&["a", "b", "c", "a", "c", "true", "false", "field", "Probe.ask()"]).into();
        }
        let (left, right) = (self.test(depth - 1), self.test(depth - 1));
        match self.rng.u8(..10) {
            0 => format!("!{left}"),
            1..=3 => format!("({left} {} {right})", self.pick(&["&&", "||", "&", "|", "^", "==", "!="])),
            4 => format!("({} {} {left})", self.pick(&["a", "b", "c", "field"]), self.pick(&["=", "&=", "|=", "^="])),
            5 => format!("(k {} {})", self.pick(&["<", "<=", "==", "!=", ">", ">="]), self.rng.i8(-1..2)),
            6 | 9 if self.method + 1 < METHODS => {
                format!("m{}({left}, wide[0] += w, {right})", self.rng.usize(self.method + 1..METHODS))
            }
            7 => format!("({left} ? new Base() : new Heir()).{}({right})", self.pick(&["of", "not"])),
            8 => format!("((Test) {}).of({left})", self.pick(&["x -> !x", "x -> Probe.ask()", "new Heir()::not"])),
            _ => left,
        }
    }

    fn block(&mut self, depth: usize) -> String {
        (0..self.rng.usize(1..4)).map(|_| self.statement(depth)).collect()
    }

    fn statement(&mut self, depth: usize) -> String {
        if depth == 0 || self.rng.u8(..3) == 0 {
            return self.simple();
        }
        let (test, first, second, name) = (self.test(2), self.block(depth - 1), self.block(depth - 1), self.name());
        let caught = self.pick(&["Own", "Sub", "Probe.ProbeException", "RuntimeException", "Exception"]);
        match self.rng.u8(..6) {
            0 => format!("for (int {name} = 0; {name} < 2; {name}++) {{ {first} if ({test}) break; }}"),
            1 => format!("try {{ {first} }} catch ({caught} {name}) {{ {second} if ({test}) throw {name}; }}"),
            2 => format!("try {{ {first} }} finally {{ {second} }}"),
            3 => {
                let more = self.pick(&["case 2: case 3:", "case 100:"]);
                format!(
                    "switch (k) {{ case 0: {first} case 1: Probe.left(); break; {more} {second} default: c = !c; }}"
                )
            }
            _ => format!("if ({test}) {{ {first} }} else {{ {second} }}"),
        }
    }

    fn simple(&mut self) -> String {
        let test = self.test(1);
        match self.rng.u8(..12) {
            0 => format!("if ({test}) return {};", self.test(1)),
            1 => format!(
                "if ({test}) {};",
                self.pick(&["throw new Own()", "throw new Sub()", "Probe.ProbeException.throwIt((short) 1)"])
            ),
            2 => format!("k = {test} ? {} : {};", self.rng.i8(-1..4), self.rng.i8(-1..4)),
            3 => self.pick(&["k++;", "k--;", "k |= 2;", "k &= 1;", "k ^= 1;", "k = one[0] = k;", "w = w << k;"]).into(),
            4 if self.faults => self.pick(&["one[k]++;", "w /= k;", "(a ? one : null)[0]++;"]).into(),
            4..=7 => format!("{} = {test};", self.pick(&["a", "b", "c", "field"])),
            _ => self.pick(&["Probe.left();", "Probe.right();"]).into(),
        }
    }
}
