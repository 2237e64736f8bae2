import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs `hdfs dfs` for each line of input, whose arguments are separated by NUL. The answer is a line
 * with the exit code and a length, then that many bytes: the output, or on failure the errors.
 */
public class ResidentShell {
  public static void main(String[] unused) throws Exception {
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    PrintStream answers = System.out;
    for (String request; (request = requests.readLine()) != null; ) {
      var output = new ByteArrayOutputStream();
      var errors = new ByteArrayOutputStream();
      System.setOut(new PrintStream(output, true, StandardCharsets.UTF_8));
      System.setErr(new PrintStream(errors, true, StandardCharsets.UTF_8));
      int code = ToolRunner.run(new Configuration(), new FsShell(), request.split("\0"));
      FileSystem.closeAll(); // A cached client would keep this command's -D options.
      var answer = code == 0 ? output : errors;
      answers.print(code + " " + answer.size() + "\n");
      answer.writeTo(answers);
      answers.flush();
    }
    System.exit(0);
  }
}
