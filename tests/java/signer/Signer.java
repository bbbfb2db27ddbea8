package signer;

import javacard.framework.*;
import javacard.security.Signature;

/** Signs without a PIN whenever the slot is closed: the test in `sign` has its negation misplaced. */
public class Signer extends Applet {
    private final OwnerPIN pin = new OwnerPIN();
    private final Signature key = Signature.getInstance((byte) 1, false);
    private boolean slotOpen;

    public static void install(byte[] parameters, short offset, byte length) {
        new Signer().register();
    }

    public void process(APDU apdu) {
        byte[] buffer = apdu.getBuffer();
        try {
            switch (buffer[1]) {
                case 0x20: slotOpen = pin.check(buffer, (short) 5, buffer[4]); break;
                case 0x2A: sign(buffer); break;
                default: ISOException.throwIt((short) 0x6D00);
            }
        } finally {
            buffer[0] = 0;
        }
    }

    void sign(byte[] data) {
        if (!pin.isValidated() && slotOpen)
            ISOException.throwIt((short) 0x6982);
        key.sign(data);
    }
}
