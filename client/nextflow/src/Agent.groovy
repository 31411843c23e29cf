package nextflow.hasrun

import java.nio.charset.StandardCharsets
import java.util.concurrent.CompletableFuture
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.ExecutionException
import java.util.concurrent.TimeUnit

import groovy.json.JsonOutput
import groovy.json.JsonSlurper
import groovy.transform.CompileStatic

/** A `hasrun agent` child; see docs/agent.md. Thread-safe. Every failure is a NotShared. */
@CompileStatic
class Agent implements Closeable {
    private static final int PROTOCOL = 1

    private final Map<Integer, CompletableFuture<Map>> inFlight = new ConcurrentHashMap<>()
    private Process process
    private DataOutputStream requests
    private int lastId
    private volatile NotShared failure

    /** The spellings of the workspace's root. */
    List<String> workspace = []

    Agent(Map<String, String> extraVariables) {
        final builder = new ProcessBuilder('hasrun', 'agent').redirectError(ProcessBuilder.Redirect.INHERIT)
        builder.environment().putAll(extraVariables)
        try {
            process = builder.start()
            requests = new DataOutputStream(process.outputStream)
            Thread.startDaemon('hasrun-replies') { readReplies() }
            final Map hello = ask(op: 'hello')
            if (hello.protocol != PROTOCOL) throw new NotShared('hasrun and the plug-in are of different releases')
            workspace = hello.workspace as List<String>
        } catch (IOException ignored) {
            failure = new NotShared("the program 'hasrun' couldn't be started; put it on PATH")
        } catch (NotShared error) {
            failure = error
        }
    }

    /** The reply has the frame's bytes under `data`. */
    synchronized CompletableFuture<Map> send(Map request, byte[] data = new byte[0]) {
        final reply = new CompletableFuture<Map>()
        inFlight.put(++lastId, reply)
        if (failure != null) {
            fail()
            return reply
        }
        final byte[] header = JsonOutput.toJson(request + [id: lastId]).getBytes(StandardCharsets.UTF_8)
        try {
            requests.writeInt(header.length)
            requests.writeInt(data.length)
            requests.write(header)
            requests.write(data)
            requests.flush()
        } catch (IOException ignored) {
            fail()
        }
        return reply
    }

    Map ask(Map request, byte[] data = new byte[0]) {
        return await(send(request, data), Long.MAX_VALUE)
    }

    /** May also throw TimeoutException. */
    static Map await(CompletableFuture<Map> reply, long millis) {
        try {
            return reply.get(millis, TimeUnit.MILLISECONDS)
        } catch (ExecutionException error) {
            throw error.cause
        }
    }

    /** Gives up the call that a `begin` opens, whenever its reply comes. */
    void abandon(CompletableFuture<Map> begun) {
        begun.thenAcceptAsync { Map reply -> if (reply.call != null) send(op: 'abandon', call: reply.call) }
    }

    @Override
    void close() {
        if (process == null) return
        try {
            requests.close()
        } catch (IOException ignored) {
            // It has ended already.
        }
        // It may be waiting for someone else's task, on behalf of one that has run by now.
        if (!process.waitFor(2, TimeUnit.SECONDS)) process.destroy()
    }

    private void readReplies() {
        final replies = new DataInputStream(process.inputStream)
        try {
            while (true) {
                final header = new byte[replies.readInt()]
                final data = new byte[replies.readInt()]
                replies.readFully(header)
                replies.readFully(data)
                final reply = new JsonSlurper().parse(header, 'UTF-8') as Map
                final CompletableFuture<Map> waiting = inFlight.remove(reply.id as Integer)
                if (reply.error) waiting?.completeExceptionally(new NotShared(reply.error['message'] as String))
                else waiting?.complete(reply + [data: data])
            }
        } catch (Exception ignored) {
            fail()
        }
    }

    private void fail() {
        failure = failure ?: new NotShared("'hasrun agent' has ended")
        inFlight.keySet().each { Integer id -> inFlight.remove(id)?.completeExceptionally(failure) }
    }
}
