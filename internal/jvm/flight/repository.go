//go:build linux

package flight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A configuration says where and in what pieces the JVM's recorder writes.
type configuration struct {
	// repository is the folder of the chunks. It is empty until the JVM has chosen one.
	repository string
	// chunkSize is the size at which the next chunk is begun, and bufferSize is what waits in memory.
	chunkSize, bufferSize int64
}

var defaultConfiguration = configuration{chunkSize: 12 * megabyte, bufferSize: 10 * megabyte}

// largestChunk allows for a chunk that is nearly full when all buffers are written to it.
func (c configuration) largestChunk() int64 { return c.chunkSize + c.bufferSize }

// footprint returns the most disk that a lease takes: the chunks that it keeps, one that
// has just been finished, and the one that is being written.
func (c configuration) footprint() int64 {
	return max(keptSize, c.largestChunk()) + 2*c.largestChunk()
}

// configuration asks the JVM. That starts no recorder.
func (r *recorder) configuration(ctx context.Context) (configuration, error) {
	const command = "JFR.configure"
	answer, err := r.jcmd(ctx, command)
	if err != nil {
		return configuration{}, err
	}
	config := configuration{
		repository: valueAfter(answer, "Repository path:"),
		chunkSize:  parseSize(valueAfter(answer, "Max chunk size:")),
		bufferSize: parseSize(valueAfter(answer, "Memory size:")),
	}
	if config.repository == "" || config.chunkSize == 0 || config.bufferSize == 0 {
		return configuration{}, refusal(command, answer)
	}
	if config.repository == "N/A" {
		config.repository = ""
	}
	return config, nil
}

// parseSize parses a size such as "12.0 MB", whose decimal mark follows the JVM's
// locale. It returns zero for anything else.
func parseSize(text string) int64 {
	const largestNumber = 1024
	number, unit, _ := strings.Cut(text, " ")
	value, err := strconv.ParseFloat(strings.Replace(number, ",", ".", 1), 64)
	if err != nil || !(value > 0 && value <= largestNumber) {
		return 0
	}
	return int64(value * map[string]float64{"kB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30}[unit])
}

// temporaryFolder asks the JVM for java.io.tmpdir, in which it makes its repository by default.
func (r *recorder) temporaryFolder(ctx context.Context) (string, error) {
	properties, err := r.jcmd(ctx, "VM.system_properties")
	if err != nil {
		return "", err
	}
	// A properties file escapes as Go does, and some punctuation besides.
	plain := strings.NewReplacer(`\\`, `\\`, `\:`, ":", `\=`, "=", `\#`, "#", `\!`, "!", `\ `, " ", `"`, `\"`)
	name, err := strconv.Unquote(`"` + plain.Replace(valueAfter(properties, "java.io.tmpdir=")) + `"`)
	if err != nil || name == "" {
		return "", errors.New("the JVM does not say where it would record; " +
			"restart it with -XX:FlightRecorderOptions:repository=FOLDER")
	}
	return name, nil
}

// likelyRepository returns the folder that the JVM's options name for its repository, or "".
// Only the JVM knows for sure, since it also takes options from files and at run time.
func (r *recorder) likelyRepository() string {
	options := readProcFile(r.process, "environ") + readProcFile(r.process, "cmdline")
	last := func(pattern string) (value string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(options, -1) {
			value = match[1]
		}
		return value
	}
	return cmp.Or(
		last(`-XX:FlightRecorderOptions[:=](?:[^\x00 ]*,)?repository=([^\x00 ,]+)`),
		last(`-Djava\.io\.tmpdir=([^\x00 ]+)`),
	)
}

// checkRepository makes sure that the JVM still writes to the folder that is read and guarded.
func (r *recorder) checkRepository(ctx context.Context, repository folder) error {
	config, err := r.configuration(ctx)
	if err == nil && config.repository != repository.name() {
		return fmt.Errorf("the JVM has moved its repository to %q; start the watch again", config.repository)
	}
	return err
}
