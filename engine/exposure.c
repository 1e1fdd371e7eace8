#include "engine/exposure.h"

int call_source(const struct call *call)
{
	switch (call->decoded.row) {
	case ROW_read:
	case ROW_readv:
	case ROW_pread64:
	case ROW_preadv:
	case ROW_preadv2:
	case ROW_fsync:
	case ROW_fdatasync:
	case ROW_sync_file_range:
	case ROW_splice:
	case ROW_copy_file_range:
		return 0;
	case ROW_sendfile:
		return 1;
	case ROW_ioctl_FICLONE:
		return 2;
	default:
		return -1;
	}
}

int call_destination(const struct call *call)
{
	return call->decoded.row == ROW_splice || call->decoded.row == ROW_copy_file_range ? 2 : -1;
}

bool call_syncs_mappings(const struct call *call)
{
	u16 row = call->decoded.row;

	return row == ROW_msync || row == ROW_sync || row == ROW_syncfs;
}

/* ipmon opens the files of local trees by itself, and they are taken not to change. */
static bool may_be(struct call *call, int index, u32 flag, u32 epoch)
{
	if (index < 0)
		return false;
	u32 flags = !index && call->file.flags
			    ? call->file.flags
			    : file_get(call, argument(call, (unsigned)index)).flags;

	if (flags & FILE_SOCKET || (flags & (FILE_LOCAL | FILE_MIRROR)) == FILE_LOCAL)
		return flags & flag;
	return flags & flag || flags >> FILE_EPOCH_SHIFT != epoch;
}

bool call_may_concern_mapping(struct call *call)
{
	u32 epoch = call->seat->control->file_epoch;

	return epoch &&
	       (may_be(call, call->row->flags & ROW_CHANGES ? 0 : -1, FILE_MAPPED, epoch) ||
		may_be(call, call_source(call), FILE_EXPOSED, epoch) ||
		may_be(call, call_destination(call), FILE_EXPOSED, epoch) ||
		call_syncs_mappings(call));
}
