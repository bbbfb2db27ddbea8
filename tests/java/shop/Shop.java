package shop;

import bank.Account;
import javacard.framework.*;

/** Pays inside a transaction, though the bank begins one of its own. */
public class Shop extends Applet {
    private short sold;

    public void process(APDU apdu) {
        Account account = (Account) JCSystem.getAppletShareableInterfaceObject(null, (byte) 0);
        JCSystem.beginTransaction();
        if (account.debit((short) 5)) deliver();
        JCSystem.commitTransaction();
    }

    private void deliver() { sold++; }
}
