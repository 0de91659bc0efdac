/* Opens files with Arrow's C++ library, and hands their batches over through its C interface. */
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>

#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <functional>
#include <utility>

#include "io/arrow/module.h"

struct parquet_file {
    std::unique_ptr<parquet::arrow::FileReader> reader;
    std::vector<int64_t> group_rows;
};

namespace {

using arrow::Result;
using arrow::Status;
using batch_pointer = std::shared_ptr<arrow::RecordBatch>;
using file_pointer = std::shared_ptr<arrow::io::RandomAccessFile>;
using batch_maker = std::function<Result<batch_pointer>()>; /* gives null at the end */

/* No exception may reach C. */
template <typename Work>
Status caught(const Work &work) {
    try {
        return work();
    } catch (const std::bad_alloc &) {
        return Status::OutOfMemory("out of memory");
    } catch (const std::exception &exception) {
        return Status::Invalid(exception.what());
    }
}

template <typename Work>
bool succeeds(arrow_fault *fault, const Work &work) {
    const Status status = caught(work);
    fault->number = status.IsOutOfMemory() ? ENOMEM : status.IsNotImplemented() ? ENOSYS : EINVAL;
    std::snprintf(fault->text, sizeof fault->text, "%s", status.message().c_str());
    return status.ok();
}

class made_batches : public arrow::RecordBatchReader {
  public:
    made_batches(std::shared_ptr<arrow::Schema> schema, batch_maker make)
        : fields(std::move(schema)), next(std::move(make)) {}

    std::shared_ptr<arrow::Schema> schema() const override {
        return fields;
    }

    Status ReadNext(batch_pointer *batch) override {
        return caught([&] { return next().Value(batch); });
    }

  private:
    std::shared_ptr<arrow::Schema> fields;
    batch_maker next;
};

Status export_batches(std::shared_ptr<arrow::Schema> schema, batch_maker make, ArrowArrayStream *stream) {
    return arrow::ExportRecordBatchReader(std::make_shared<made_batches>(std::move(schema), std::move(make)),
                                          stream);
}

Result<file_pointer> open_copy(int descriptor) {
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return Status::IOError("too many files are open");
    return arrow::io::ReadableFile::Open(copy);
}

/* ---- Parquet ---- */

/* Rows are allocated by these counts, so they must agree. */
Status count_rows(const parquet::FileMetaData &facts, std::vector<int64_t> *group_rows) {
    int64_t left = facts.num_rows();
    for (int i = 0; i < facts.num_row_groups(); i++) {
        const auto group = facts.RowGroup(i);
        const int64_t rows = group->num_rows();
        if (rows < 0 || rows > left ||
            (group->num_columns() > 0 && group->ColumnChunk(0)->num_values() < rows))
            return Status::Invalid("its counts of rows disagree");
        group_rows->push_back(rows);
        left -= rows;
    }
    return left == 0 ? Status::OK() : Status::Invalid("its counts of rows disagree");
}

/* Columns are read in small pieces, on the caller's threads, so that little is held beside the table. */
Status open_reader(const file_pointer &input, parquet_file *file) {
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    pages.set_buffer_size(256 << 10);
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties batches(false);
    batches.set_pre_buffer(false);
    batches.set_batch_size(32 << 10);
    /* Spark's timestamps, if read as nanoseconds, would wrap around after the year 2262. */
    batches.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(input, pages));
    ARROW_RETURN_NOT_OK(builder.properties(batches)->Build().Value(&file->reader));
    return count_rows(*file->reader->parquet_reader()->metadata(), &file->group_rows);
}

bool open_parquet(int descriptor, parquet_file **opened, ArrowSchema *schema, arrow_fault *fault) {
    return succeeds(fault, [&]() -> Status {
        auto file = std::make_unique<parquet_file>();
        ARROW_ASSIGN_OR_RAISE(const file_pointer input, open_copy(descriptor));
        ARROW_RETURN_NOT_OK(open_reader(input, file.get()));
        std::shared_ptr<arrow::Schema> fields;
        ARROW_RETURN_NOT_OK(file->reader->GetSchema(&fields));
        ARROW_RETURN_NOT_OK(arrow::ExportSchema(*fields, schema));
        *opened = file.release();
        return Status::OK();
    });
}

void close_parquet(parquet_file *file) {
    delete file;
}

int group_count(const parquet_file *file) {
    return static_cast<int>(file->group_rows.size());
}

int64_t group_rows(const parquet_file *file, int group) {
    return file->group_rows[static_cast<size_t>(group)];
}

bool stream_column(parquet_file *file, int group, int field, ArrowArrayStream *stream, arrow_fault *fault) {
    return succeeds(fault, [&]() -> Status {
        const int leaf = file->reader->manifest().schema_fields.at(static_cast<size_t>(field)).column_index;
        ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::RecordBatchReader> reader,
                              file->reader->GetRecordBatchReader({group}, {leaf}));
        return export_batches(
            reader->schema(), [reader] { return reader->Next(); }, stream);
    });
}

/* ---- Feather and IPC streams, whose arrays are the file's own bytes, and so are checked ---- */

Result<batch_pointer> checked(Result<batch_pointer> batch) {
    if (batch.ok() && *batch)
        ARROW_RETURN_NOT_OK((*batch)->ValidateFull());
    return batch;
}

Status export_file(const file_pointer &input, const arrow::ipc::IpcReadOptions &options,
                   ArrowArrayStream *out) {
    ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ipc::RecordBatchFileReader::Open(input, options));
    auto next = [reader, index = 0]() mutable -> Result<batch_pointer> {
        return index < reader->num_record_batches() ? checked(reader->ReadRecordBatch(index++))
                                                    : batch_pointer();
    };
    return export_batches(reader->schema(), next, out);
}

/* A stream ends with a mark, or just with its last batch. Arrow would ignore whatever follows the mark, such
 * as a second stream. */
Status export_stream(const file_pointer &input, const arrow::ipc::IpcReadOptions &options,
                     ArrowArrayStream *out) {
    ARROW_ASSIGN_OR_RAISE(const int64_t size, input->GetSize());
    ARROW_ASSIGN_OR_RAISE(const auto bytes, arrow::io::RandomAccessFile::GetStream(input, 0, size));
    ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ipc::RecordBatchStreamReader::Open(bytes, options));
    auto next = [reader, bytes, size]() -> Result<batch_pointer> {
        Result<batch_pointer> batch = checked(reader->Next());
        if (batch.ok() && !*batch && bytes->Tell().ValueOr(0) != size)
            return Status::Invalid("more follows the mark of its end");
        return batch;
    };
    return export_batches(reader->schema(), next, out);
}

bool stream_batches(int descriptor, const int *fields, int field_count, int threads, ArrowArrayStream *stream,
                    arrow_fault *fault) {
    return succeeds(fault, [&]() -> Status {
        auto options = arrow::ipc::IpcReadOptions::Defaults();
        options.included_fields.assign(fields, fields + field_count);
        options.use_threads = threads > 1;
        ARROW_ASSIGN_OR_RAISE(const file_pointer input, open_copy(descriptor));
        ARROW_ASSIGN_OR_RAISE(const auto head, input->ReadAt(0, 6));
        return (head->ToString() == "ARROW1" ? export_file : export_stream)(input, options, stream);
    });
}

} // namespace

extern "C" __attribute__((visibility("default"))) const arrow_module ARROW_MODULE_SYMBOL = {
    open_parquet, close_parquet, group_count, group_rows, stream_column, stream_batches};
