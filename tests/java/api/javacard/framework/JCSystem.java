package javacard.framework;

public final class JCSystem {
    public static void beginTransaction() {}
    public static void commitTransaction() {}
    public static void abortTransaction() {}
    public static byte getTransactionDepth() { return 0; }
    public static byte[] makeTransientByteArray(short length, byte event) { return null; }
    public static Shareable getAppletShareableInterfaceObject(Object server, byte parameter) { return null; }
}
