// Has Hadoop read what fastmr wrote under ours/, and write under theirs/ what it understood.

import java.io.*;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.SequenceFile.Reader;
import org.apache.hadoop.io.SequenceFile.Writer;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.util.ReflectionUtils;

public class HadoopCheck {
  static final Configuration conf = new Configuration();

  public static void main(String[] arguments) throws Exception {
    conf.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");
    conf.setInt("io.seqfile.compress.blocksize", 20_000);
    for (File file : new File("ours").listFiles()) {
      Path ours = new Path(file.getPath());
      String theirs = "theirs/" + file.getName();
      try {
        switch (file.getName().split("-")[0]) {
          case "sequence" -> copy(ours, theirs);
          case "synced" -> seekEachSync(ours, file.length(), theirs);
          case "map" -> lookUp(ours, theirs);
          default -> decompress(ours, theirs);
        }
      } catch (Exception | LinkageError error) {
        Files.writeString(new File(theirs + ".error").toPath(), error.toString());
      }
    }
    writeWhatOnlyHadoopDoes();
  }

  static Writable make(Class<?> kind) {
    return kind == NullWritable.class
        ? NullWritable.get()
        : (Writable) ReflectionUtils.newInstance(kind, conf);
  }

  static Writer open(String path, Class<?> key, Class<?> value, Writer.Option more)
      throws IOException {
    return SequenceFile.createWriter(
        conf, Writer.file(new Path(path)), Writer.keyClass(key), Writer.valueClass(value), more);
  }

  static void copy(Path ours, String theirs) throws IOException {
    try (Reader reader = new Reader(conf, Reader.file(ours));
        PrintWriter printed = new PrintWriter(theirs + ".txt", "UTF-8");
        Writer writer =
            open(
                theirs,
                reader.getKeyClass(),
                reader.getValueClass(),
                Writer.compression(reader.getCompressionType(), reader.getCompressionCodec()))) {
      printed.print(reader.getCompressionType() + " " + reader.getMetadata().getMetadata() + "\n");
      Writable key = make(reader.getKeyClass()), value = make(reader.getValueClass());
      while (reader.next(key, value)) {
        writer.append(key, value);
        printed.print(key + "\t" + value + "\n");
        value = make(reader.getValueClass());
      }
    }
  }

  static void seekEachSync(Path ours, long size, String theirs) throws IOException {
    try (Reader reader = new Reader(conf, Reader.file(ours));
        PrintWriter printed = new PrintWriter(theirs)) {
      LongWritable key = new LongWritable();
      for (long start = 10_000; start < size; start += 10_000) {
        reader.sync(start);
        printed.println(start + " " + (reader.next(key) ? key.get() : -1));
      }
    }
  }

  static void lookUp(Path ours, String theirs) throws IOException {
    try (MapFile.Reader reader = new MapFile.Reader(ours, conf);
        PrintWriter printed = new PrintWriter(theirs)) {
      for (int number = 999; number >= 0; number--) {
        printed.println(reader.get(new Text(String.format("%03d", number)), new LongWritable()));
      }
    }
  }

  static void decompress(Path ours, String theirs) throws IOException {
    var codec = new CompressionCodecFactory(conf).getCodec(ours);
    try (InputStream text = codec.createInputStream(new FileInputStream(ours.toString()))) {
      Files.copy(text, new File(theirs).toPath());
    }
  }

  static void writeWhatOnlyHadoopDoes() throws IOException {
    var plain = Writer.compression(CompressionType.NONE);
    try (Writer writer = open("theirs/mixed", MD5Hash.class, MapWritable.class, plain)) {
      MapWritable known = new MapWritable(), unknown = new MapWritable();
      Writable[] values = {
        new IntWritable(1), new FloatWritable(2.5f), new VIntWritable(300), new VLongWritable(-300),
        new ShortWritable((short) 7), new ByteWritable((byte) -8), new SortedMapWritable<Text>()
      };
      for (int i = 0; i < values.length; i++) known.put(new IntWritable(i), values[i]);
      unknown.put(new Text("k"), MD5Hash.digest("b"));
      writer.append(MD5Hash.digest("a"), known);
      writer.sync();
      writer.append(MD5Hash.digest("a"), unknown);
      writer.sync();
    }
  }
}
