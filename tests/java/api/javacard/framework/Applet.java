package javacard.framework;

public abstract class Applet {
    public abstract void process(APDU apdu);
    public boolean select() { return true; }
    public void deselect() {}
    public Shareable getShareableInterfaceObject(Object client, byte parameter) { return null; }
    protected final void register() {}
}
