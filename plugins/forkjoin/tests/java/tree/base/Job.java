package base;

import java.util.concurrent.RecursiveAction;

public abstract class Job extends RecursiveAction {
    protected static void both(Job a, Job b) {
        a.fork();
        b.invoke();
        a.join();
    }
}
