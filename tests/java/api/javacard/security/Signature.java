package javacard.security;

public abstract class Signature {
    public static Signature getInstance(byte algorithm, boolean shared) { return null; }
    public abstract short sign(byte[] data);
}
