package javacard.framework;

public final class APDU {
    public byte[] getBuffer() { return null; }
}
