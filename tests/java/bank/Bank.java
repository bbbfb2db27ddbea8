package bank;

import javacard.framework.*;

public class Bank extends Applet implements Account {
    private short balance;

    public void process(APDU apdu) {}

    public boolean debit(short amount) {
        if (amount > balance) return false;
        JCSystem.beginTransaction();
        balance -= amount;
        JCSystem.commitTransaction();
        return true;
    }
}
