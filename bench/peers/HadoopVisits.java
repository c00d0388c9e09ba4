import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** The visits job in Java, on Hadoop's local runner: INPUT OUTPUT. */
public class HadoopVisits {
  public static class Hits extends Mapper<LongWritable, Text, Text, Text> {
    private final Text user = new Text();
    private final Text hit = new Text();

    @Override
    public void map(LongWritable at, Text line, Context out) throws IOException, InterruptedException {
      String[] fields = line.toString().split("\t");
      user.set(fields[0]);
      hit.set(fields[1] + "\t" + fields[2]);
      out.write(user, hit);
    }
  }

  public static class Visits extends Reducer<Text, Text, Text, LongWritable> {
    @Override
    public void reduce(Text user, Iterable<Text> hits, Context out) throws IOException, InterruptedException {
      ArrayList<Long> seconds = new ArrayList<>();
      for (Text hit : hits) {
        String text = hit.toString();
        seconds.add(Long.parseLong(text, 0, text.indexOf('\t'), 10));
      }
      Collections.sort(seconds);
      long count = 0;
      long last = -1801;
      for (long second : seconds) {
        count += second - last > 1800 ? 1 : 0;
        last = second;
      }
      out.write(user, new LongWritable(count));
    }
  }

  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    conf.setInt("mapreduce.local.map.tasks.maximum", 2);
    conf.setInt("mapreduce.local.reduce.tasks.maximum", 2);
    conf.setInt("mapreduce.client.completion.pollinterval", 50);
    conf.setLong("mapreduce.input.fileinputformat.split.minsize", 64 << 20);
    // Both reducers share one heap here, so each takes under half of the usual share.
    conf.setFloat("mapreduce.reduce.shuffle.input.buffer.percent", 0.25f);
    conf.set("hadoop.tmp.dir", args[1] + "_tmp");
    Job job = Job.getInstance(conf);
    job.setNumReduceTasks(2);
    job.setOutputKeyClass(Text.class);
    job.setMapperClass(Hits.class);
    job.setReducerClass(Visits.class);
    job.setMapOutputValueClass(Text.class);
    job.setOutputValueClass(LongWritable.class);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    System.exit(job.waitForCompletion(false) ? 0 : 1);
  }
}
