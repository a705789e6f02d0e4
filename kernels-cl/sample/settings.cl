// Settings that may have a value for each row.

INLINE ulong setting_at(const Setting *setting, long row) {
  List list = setting->list;
  return list.size ? (ulong)load_index(list_item(list, row), list.size) : setting->bits;
}
