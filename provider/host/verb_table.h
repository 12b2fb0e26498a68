/* Every verb that the device has. The library answers EOPNOTSUPP for the others. */
#pragma once

/*
 * X(name, how it fails, type, parameters, arguments). One that CREATES returns NULL, one that ACTS
 * an errno, one that POSTS also sets `bad_wr`, and one that POLLS returns a negative number.
 */
/* clang-format off */
#define VERBS(X) \
	X(query_device_ex, ACTS, int, \
	  (struct ibv_context *context, const struct ibv_query_device_ex_input *input, \
	   struct ibv_device_attr_ex *attr, size_t size), \
	  (context, input, attr, size)) \
	X(query_port, ACTS, int, \
	  (struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr), \
	  (context, port, attr)) \
	X(query_rt_values, ACTS, int, \
	  (struct ibv_context *context, struct ibv_values_ex *values), (context, values)) \
	X(alloc_pd, CREATES, struct ibv_pd *, (struct ibv_context *context), (context)) \
	X(alloc_parent_domain, CREATES, struct ibv_pd *, \
	  (struct ibv_context *context, struct ibv_parent_domain_init_attr *attr), \
	  (context, attr)) \
	X(dealloc_pd, ACTS, int, (struct ibv_pd *verbs), (verbs)) \
	X(alloc_td, CREATES, struct ibv_td *, \
	  (struct ibv_context *context, struct ibv_td_init_attr *attr), (context, attr)) \
	X(dealloc_td, ACTS, int, (struct ibv_td *verbs), (verbs)) \
	X(create_ah, CREATES, struct ibv_ah *, \
	  (struct ibv_pd *pd, struct ibv_ah_attr *attr), (pd, attr)) \
	X(destroy_ah, ACTS, int, (struct ibv_ah *verbs), (verbs)) \
	X(reg_mr, CREATES, struct ibv_mr *, \
	  (struct ibv_pd *pd, void *address, size_t length, uint64_t iova, int access), \
	  (pd, address, length, iova, access)) \
	X(rereg_mr, ACTS, int, \
	  (struct ibv_mr *verbs, int flags, struct ibv_pd *pd, void *address, size_t length, \
	   int access), \
	  (verbs, flags, pd, address, length, access)) \
	X(dereg_mr, ACTS, int, (struct ibv_mr *verbs), (verbs)) \
	X(advise_mr, ACTS, int, \
	  (struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags, \
	   struct ibv_sge *sges, uint32_t count), \
	  (pd, advice, flags, sges, count)) \
	X(alloc_mw, CREATES, struct ibv_mw *, \
	  (struct ibv_pd *pd, enum ibv_mw_type type), (pd, type)) \
	X(dealloc_mw, ACTS, int, (struct ibv_mw *verbs), (verbs)) \
	X(bind_mw, ACTS, int, \
	  (struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind), (qp, mw, bind)) \
	X(alloc_dm, CREATES, struct ibv_dm *, \
	  (struct ibv_context *context, struct ibv_alloc_dm_attr *attr), (context, attr)) \
	X(free_dm, ACTS, int, (struct ibv_dm *verbs), (verbs)) \
	X(reg_dm_mr, CREATES, struct ibv_mr *, \
	  (struct ibv_pd *pd, struct ibv_dm *verbs, uint64_t offset, size_t length, \
	   unsigned int access), \
	  (pd, verbs, offset, length, access)) \
	X(create_cq, CREATES, struct ibv_cq *, \
	  (struct ibv_context *context, int capacity, struct ibv_comp_channel *channel, \
	   int vector), \
	  (context, capacity, channel, vector)) \
	X(create_cq_ex, CREATES, struct ibv_cq_ex *, \
	  (struct ibv_context *context, struct ibv_cq_init_attr_ex *attr), (context, attr)) \
	X(resize_cq, ACTS, int, (struct ibv_cq *verbs, int capacity), (verbs, capacity)) \
	X(destroy_cq, ACTS, int, (struct ibv_cq *verbs), (verbs)) \
	X(poll_cq, POLLS, int, \
	  (struct ibv_cq *verbs, int most, struct ibv_wc *completions), \
	  (verbs, most, completions)) \
	X(req_notify_cq, ACTS, int, \
	  (struct ibv_cq *verbs, int solicited_only), (verbs, solicited_only)) \
	X(open_xrcd, CREATES, struct ibv_xrcd *, \
	  (struct ibv_context *context, struct ibv_xrcd_init_attr *attr), (context, attr)) \
	X(close_xrcd, ACTS, int, (struct ibv_xrcd *verbs), (verbs)) \
	X(create_srq, CREATES, struct ibv_srq *, \
	  (struct ibv_pd *pd, struct ibv_srq_init_attr *attr), (pd, attr)) \
	X(create_srq_ex, CREATES, struct ibv_srq *, \
	  (struct ibv_context *context, struct ibv_srq_init_attr_ex *attr), (context, attr)) \
	X(modify_srq, ACTS, int, \
	  (struct ibv_srq *verbs, struct ibv_srq_attr *attr, int mask), (verbs, attr, mask)) \
	X(query_srq, ACTS, int, (struct ibv_srq *verbs, struct ibv_srq_attr *attr), (verbs, attr)) \
	X(get_srq_num, ACTS, int, (struct ibv_srq *verbs, uint32_t *number), (verbs, number)) \
	X(destroy_srq, ACTS, int, (struct ibv_srq *verbs), (verbs)) \
	X(post_srq_recv, POSTS, int, \
	  (struct ibv_srq *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr), \
	  (verbs, wr, bad_wr)) \
	X(create_qp, CREATES, struct ibv_qp *, \
	  (struct ibv_pd *pd, struct ibv_qp_init_attr *attr), (pd, attr)) \
	X(create_qp_ex, CREATES, struct ibv_qp *, \
	  (struct ibv_context *context, struct ibv_qp_init_attr_ex *attr), (context, attr)) \
	X(open_qp, CREATES, struct ibv_qp *, \
	  (struct ibv_context *context, struct ibv_qp_open_attr *attr), (context, attr)) \
	X(modify_qp, ACTS, int, \
	  (struct ibv_qp *verbs, struct ibv_qp_attr *attr, int mask), (verbs, attr, mask)) \
	X(query_qp, ACTS, int, \
	  (struct ibv_qp *verbs, struct ibv_qp_attr *attr, int mask, \
	   struct ibv_qp_init_attr *init_attr), \
	  (verbs, attr, mask, init_attr)) \
	X(destroy_qp, ACTS, int, (struct ibv_qp *verbs), (verbs)) \
	X(post_send, POSTS, int, \
	  (struct ibv_qp *verbs, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr), \
	  (verbs, wr, bad_wr)) \
	X(post_recv, POSTS, int, \
	  (struct ibv_qp *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr), \
	  (verbs, wr, bad_wr)) \
	X(attach_mcast, ACTS, int, \
	  (struct ibv_qp *verbs, const union ibv_gid *gid, uint16_t lid), (verbs, gid, lid)) \
	X(detach_mcast, ACTS, int, \
	  (struct ibv_qp *verbs, const union ibv_gid *gid, uint16_t lid), (verbs, gid, lid))
/* clang-format on */
