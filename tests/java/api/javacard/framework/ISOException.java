package javacard.framework;

public class ISOException extends RuntimeException {
    public static void throwIt(short reason) {}
}
