package bank;

public interface Account extends javacard.framework.Shareable {
    boolean debit(short amount);
}
