//! What is known of the Java and Java Card libraries without reading them.

use crate::class::Signature;

pub const OBJECT: &str = "java/lang/Object";
pub const THROWABLE: &str = "java/lang/Throwable";
pub const EXCEPTION: &str = "java/lang/Exception";
pub const APPLET: &str = "javacard/framework/Applet";
pub const SHAREABLE: &str = "javacard/framework/Shareable";
const RUNTIME_EXCEPTION: &str = "java/lang/RuntimeException";

/// The platform's own classes. Copies of them are stubs, whose bodies say nothing of a real card.
pub fn is_platform(class: &str) -> bool {
    ["java/", "javacard/", "javacardx/"].iter().any(|prefix| class.starts_with(prefix))
}

pub fn is_install(signature: &Signature) -> bool {
    signature.name == "install" && signature.descriptor == "([BSB)V"
}

pub fn always_throws(class: &str, signature: &Signature) -> bool {
    class.ends_with("Exception") && signature.name == "throwIt" && signature.descriptor == "(S)V"
}

/// Whether the result is zero or one. Transactions do not nest, so their depth is.
pub fn gives_truth(class: &str, signature: &Signature) -> bool {
    let is_depth = signature.name == "getTransactionDepth" && signature.descriptor == "()B";
    signature.returns_boolean() || (is_depth && class == "javacard/framework/JCSystem")
}

pub fn looks_throwable(class: &str) -> bool {
    class == THROWABLE || class.ends_with("Exception") || class.ends_with("Error")
}

pub fn object_declares(signature: &Signature) -> bool {
    ["equals", "hashCode", "toString", "clone", "finalize", "getClass", "notify", "notifyAll", "wait"]
        .contains(&signature.name.as_str())
}

pub fn is_final(class: &str) -> bool {
    class.starts_with('[')
        || matches!(class, "java/lang/String" | "java/lang/StringBuilder" | "javacard/framework/APDU")
}

/// Whether it is certain that the type has no supertype but `Object`.
pub fn is_root(class: &str) -> bool {
    matches!(class, OBJECT | APPLET | SHAREABLE | "javacard/framework/ISO7816" | "java/io/Serializable")
}

pub fn exception_superclass(class: &str) -> Option<&'static str> {
    Some(match class {
        EXCEPTION => THROWABLE,
        RUNTIME_EXCEPTION | "javacard/framework/CardException" => EXCEPTION,
        "javacard/framework/UserException" => "javacard/framework/CardException",
        "javacard/framework/CardRuntimeException" => RUNTIME_EXCEPTION,
        "javacard/framework/APDUException"
        | "javacard/framework/ISOException"
        | "javacard/framework/PINException"
        | "javacard/framework/SystemException"
        | "javacard/framework/TransactionException"
        | "javacard/security/CryptoException" => "javacard/framework/CardRuntimeException",
        _ => return None,
    })
}

/// Whether a card may call a method of this name on an object, because it has this library type.
pub fn card_may_call(supertype: &str, method: &str) -> bool {
    match supertype {
        APPLET => matches!(method, "process" | "select" | "deselect" | "getShareableInterfaceObject"),
        "javacard/framework/MultiSelectable" => matches!(method, "select" | "deselect"),
        "javacard/framework/AppletEvent" => method == "uninstall",
        "javacard/framework/OwnerPIN" | "javacard/framework/PIN" | "javacardx/apdu/ExtendedLength" => false,
        _ => !is_root(supertype) && exception_superclass(supertype).is_none(),
    }
}
